"""Batches of augmented images."""

import io
from collections.abc import Iterator

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.utils.data import DataLoader, Dataset
from torchvision import transforms

from edgefsl.bundle import Preprocessing
from edgefsl.images import DecodedImage
from edgefsl.images.datasets import Classes, flatten
from edgefsl.images.intensity import IntensityWindow
from edgefsl_export.reading import read_all
from edgefsl_export.training.recipes import Stage

CROP_ROOM = 2  # images are kept at this many times the network's size, so that small crops stay sharp
MAX_ASPECT = 3.0  # the most elongated shape that is kept; the runtime sees only the middle of such an image


class TrainingSet:
    """Every image, kept in memory as a small JPEG, so that no epoch waits for large files to decode."""

    def __init__(self, classes: Classes, preprocessing: Preprocessing) -> None:
        self.preprocessing = preprocessing
        paths, self.targets = flatten(classes)
        self._files = read_all(paths, CROP_ROOM * preprocessing.size, self._compress)

    def _compress(self, decoded: DecodedImage, window: IntensityWindow | None) -> bytes:
        image = decoded.resized(decoded.limited_size(CROP_ROOM * self.preprocessing.size), window)
        width, height = decoded.size
        # The network must see shapes as the runtime shows them: cropped, or else squeezed into a square.
        aspect = (
            min(max(width / height, 1 / MAX_ASPECT), MAX_ASPECT) if self.preprocessing.shorter_side else 1
        )
        side = min(image.size) if self.preprocessing.shorter_side else max(image.size)
        image = image.resize((round(side * max(aspect, 1)), round(side / min(aspect, 1))))
        stream = io.BytesIO()
        image.save(stream, "JPEG", quality=95, subsampling=0)
        return stream.getvalue()

    def image(self, index: int) -> Image.Image:
        return Image.open(io.BytesIO(self._files[index])).convert("RGB")


def epoch_order(targets: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """One epoch's images (N,). A class's share goes by the root of its size, so that small ones count."""
    roots = np.sqrt(np.bincount(targets))
    ends = np.rint(np.cumsum(roots) / roots.sum() * len(targets)).astype(int)
    quotas = np.diff(ends, prepend=0)
    drawn = [np.resize(random.permutation(np.flatnonzero(targets == k)), n) for k, n in enumerate(quotas)]
    return random.permutation(np.concatenate(drawn))


def augmentation(stage: Stage, preprocessing: Preprocessing, flip: bool) -> transforms.Compose:
    interpolation = transforms.InterpolationMode(preprocessing.interpolation)
    steps = [
        transforms.RandomResizedCrop(preprocessing.size, (stage.min_crop, 1), interpolation=interpolation),
        transforms.RandomHorizontalFlip(0.5 if flip else 0),
    ]
    if not stage.rand_augment:
        return transforms.Compose([*steps, transforms.ColorJitter(0.4, 0.4, 0.4)])
    fill = [round(255 * mean) for mean in preprocessing.mean]
    return transforms.Compose(
        [
            *steps,
            transforms.RandomApply([transforms.ColorJitter(0.4, 0.4, 0.4, 0.1)], 0.8),
            transforms.RandAugment(3, stage.rand_augment, fill=fill),
            transforms.RandomGrayscale(0.2),
        ]
    )


class Views(Dataset):
    """An image and a seed, to its augmented views (V, size, size, 3) uint8 and its class."""

    def __init__(self, images: TrainingSet, stage: Stage, flip: bool) -> None:
        self._images = images
        self._views = stage.views
        self._augment = augmentation(stage, images.preprocessing, flip)

    def __getitem__(self, draw: tuple[int, int]) -> tuple[np.ndarray, int]:
        index, seed = draw
        image = self._images.image(index)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            views = np.stack([self._augment(image) for _ in range(self._views)])
        return views, self._images.targets[index]


class Batches:
    """The batches of one stage. An epoch depends on its seed alone, whatever the number of workers."""

    def __init__(self, images: TrainingSet, stage: Stage, flip: bool, workers: int, pinned: bool) -> None:
        self._targets = images.targets
        self._draws: list[tuple[int, int]] = []
        self._loader = DataLoader(
            Views(images, stage, flip),
            min(stage.batch_size, len(images.targets)),
            sampler=self._draws,
            drop_last=True,
            num_workers=workers,
            persistent_workers=workers > 0,
            pin_memory=pinned,
            generator=torch.Generator(),  # or starting the workers would draw on the network's random numbers
        )
        self.count = len(images.targets) // min(stage.batch_size, len(images.targets))

    def epoch(self, random: np.random.Generator) -> Iterator[tuple[Tensor, Tensor]]:
        order = epoch_order(self._targets, random)
        self._draws[:] = zip(order.tolist(), random.integers(2**32, size=len(order)).tolist(), strict=True)
        return iter(self._loader)
