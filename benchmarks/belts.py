"""Videos of parts on a conveyor belt, made from still images."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageFilter

RATE = 30


@dataclass(frozen=True)
class Belt:
    """A grey, mottled belt that moves from left to right under a camera."""

    size: tuple[int, int]  # of a frame
    part_size: tuple[int, int]
    crossing: int = 21  # frames in which some of a part is in view
    gap: int = 8  # empty frames between parts; below 0, a part enters while the last is still in view
    mottle: float = 6  # how uneven the belt is, in grey levels; at 0 its motion cannot be seen
    noise: float = 2  # the sensor's

    @cached_property
    def _surface(self) -> np.ndarray:
        width, height = self.size
        grain = np.random.default_rng(0).integers(0, 256, (height, 2 * width), np.uint8)
        grain = np.asarray(Image.fromarray(grain).filter(ImageFilter.GaussianBlur(2)), float)
        grey = 70 + self.mottle * (grain - grain.mean()) / grain.std()
        return np.repeat(grey.clip(0, 255).astype(np.uint8)[..., None], 3, axis=2)

    def empty(self, travelled: float = 0) -> Image.Image:
        return Image.fromarray(np.roll(self._surface, round(travelled), axis=1)[:, : self.size[0]])

    def still(self, path: Path, travelled: float = 0) -> Image.Image:
        """The part in the middle of the view."""
        return self._with_parts([(self._read(path), (self.size[0] - self.part_size[0]) / 2)], travelled)

    def middle(self, index: int) -> float:
        """The frame at which a part is about halfway across."""
        return max(self.gap, 0) + index * (self.gap + self.crossing) + self.crossing / 2

    def frames(self, paths: Iterable[Path], seed: int = 0) -> Iterator[np.ndarray]:
        """Each part in turn. No part is timed to be in the middle of a frame."""
        random = np.random.default_rng(seed)
        speed = (self.size[0] + self.part_size[0]) / self.crossing
        grain = random.normal(0, self.noise, (2 * self.size[1], self.size[0], 1)).round().astype(np.int16)
        paths, read = list(paths), lru_cache(self.crossing)(self._read)
        entries = [self.middle(index) - self.crossing / 2 - random.random() for index in range(len(paths))]
        for number in range(round(self.middle(len(paths) - 1) + self.crossing / 2)):
            parts = [
                (read(path), (number - entry) * speed - self.part_size[0])
                for path, entry in zip(paths, entries, strict=True)
                if 0 < number - entry < self.crossing
            ]
            noise = grain[random.integers(self.size[1]) :][: self.size[1]]
            yield (np.asarray(self._with_parts(parts, number * speed)) + noise).clip(0, 255).astype(np.uint8)

    def _read(self, path: Path) -> Image.Image:
        with Image.open(path) as image:
            return image.convert("RGB").resize(self.part_size, Image.Resampling.BICUBIC)

    def _with_parts(self, parts: list[tuple[Image.Image, float]], travelled: float) -> Image.Image:
        """Each part with its left edge at the given place."""
        image = self.empty(travelled)
        for part, left in parts:
            image.paste(part, (round(left), (self.size[1] - part.height) // 2))
        return image


def write_h264(path: Path, frames: Iterable[np.ndarray], size: tuple[int, int], **options: str) -> Path:
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", RATE, options={"preset": "veryfast", **options})
        stream.width, stream.height = size
        for pixels in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels)))
        container.mux(stream.encode())
    return path
