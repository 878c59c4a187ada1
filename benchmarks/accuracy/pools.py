"""The features of labelled image sets, for the accuracy benchmarks. Each set is embedded once and kept."""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from PIL import Image, ImageEnhance

from edgefsl import Encoder
from edgefsl.bundle import open_bundle
from edgefsl.images import read_image
from edgefsl.images.datasets import labelled_images

CLIPS, FRAMES = 3, 8  # a class's last images become short clips, and serve as nothing else


@dataclass(frozen=True, eq=False)
class Pool:
    model: str
    name: str
    features: np.ndarray  # (M + C × CLIPS × FRAMES, D): the images, then each class's clips
    labels: np.ndarray  # (M,)
    spread: float

    @cached_property
    def gram(self) -> np.ndarray:
        return self.features @ self.features.T

    def clips(self) -> np.ndarray:
        """The rows (C, CLIPS, FRAMES) of the frames."""
        return np.arange(len(self.labels), len(self.features)).reshape(-1, CLIPS, FRAMES)


def parser(description: str | None, episodes: int) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("data", type=Path, nargs="+", help="folders of classes")
    arguments.add_argument("--models", nargs="+", default=["mobilenet"])
    arguments.add_argument("--episodes", type=int, default=episodes)
    arguments.add_argument("--features", type=Path, default=Path("build/features"), help="where to keep them")
    return arguments


def load_pools(arguments: argparse.Namespace) -> list[Pool]:
    return [
        _load(model, folder, arguments.features) for model in arguments.models for folder in arguments.data
    ]


def _load(model: str, folder: Path, cache: Path) -> Pool:
    path = cache / f"{model}-{folder.name}.npz"
    if not path.exists():
        classes = list(labelled_images(folder).values())
        random = np.random.default_rng(0)
        with Encoder(model) as encoder:
            parts = [encoder.embed(paths[:-CLIPS]) for paths in classes]
            labels = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
            parts += [
                encoder.embed(list(_clip(still, random))) for paths in classes for still in paths[-CLIPS:]
            ]
        cache.mkdir(parents=True, exist_ok=True)
        np.savez(path, features=np.concatenate(parts), labels=labels)
    with np.load(path) as kept:
        return Pool(model, folder.name, kept["features"], kept["labels"], open_bundle(model).manifest.spread)


def _clip(path: Path, random: np.random.Generator) -> Iterator[Image.Image]:
    """A still as a shaky camera would see it: each edge moves by up to 5%, and the brightness by 10%."""
    still = read_image(path, None).resized().convert("RGB")
    for _ in range(FRAMES):
        box = (np.array([0, 0, 1, 1]) + random.uniform(0, 0.05, 4) * [1, 1, -1, -1]) * np.tile(still.size, 2)
        yield ImageEnhance.Brightness(still.resize(still.size, box=tuple(box))).enhance(
            random.uniform(0.9, 1.1)
        )
