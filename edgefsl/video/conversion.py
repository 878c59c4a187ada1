"""From PyAV's frames to upright RGB arrays."""

import threading
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import chain, groupby
from typing import Any

import av
import numpy as np
from av.video.reformatter import ColorRange, VideoReformatter

from edgefsl.images import DecodedImage
from edgefsl.images.intensity import IntensityWindow
from edgefsl.images.resize import Size, halve_down_to, opencv, resize
from edgefsl.video.frames import Frame

PLANAR_FORMATS = {"yuv420p", "yuvj420p", "yuv422p", "yuvj422p", "yuv444p", "yuvj444p"}
# The shares of red and blue in luma, by FFmpeg's number for a colour space. It takes any other for BT.601.
LUMA_SHARES = {
    1: (0.2126, 0.0722),
    4: (0.3, 0.11),
    7: (0.212, 0.087),
    9: (0.2627, 0.0593),
    10: (0.2627, 0.0593),
}
BT_601 = 0.299, 0.114


class Converter:
    """Converts the frames of one video, from any thread."""

    def __init__(self, first: av.VideoFrame) -> None:
        # Setting one up takes as long as using it, so each kind of conversion keeps its own.
        self._reformatters: dict[tuple[str, str], VideoReformatter] = defaultdict(VideoReformatter)
        self._lock = threading.Lock()
        # A phone stores frames as its sensor saw them, with a matrix that turns or mirrors them.
        matrix: Any = first.side_data.get("DISPLAYMATRIX")
        a, b, _, c, d = np.frombuffer(matrix, np.int32)[:5] if matrix else (1, 0, 0, 0, 1)
        self._transposed = abs(b) > abs(a)
        across, down = (c, b) if self._transposed else (a, d)
        self._steps = (-1 if down < 0 else 1, -1 if across < 0 else 1)

    @property
    def turns(self) -> bool:
        return self._transposed or self._steps != (1, 1)

    def turned(self, size: Size) -> Size:
        """An upright size as it is stored, or a stored one upright."""
        return (size[1], size[0]) if self._transposed else size

    def reformat(self, frame: av.VideoFrame, pixel_format: str) -> av.VideoFrame:
        with self._lock:
            reformatter = self._reformatters[frame.format.name, pixel_format]
            return reformatter.reformat(frame, format=pixel_format, threads=1)

    def upright_array(self, frame: av.VideoFrame) -> np.ndarray:
        pixels = (frame if _is_high_bit_depth_grey(frame) else self.reformat(frame, "rgb24")).to_ndarray()
        return self.upright(pixels)

    def upright(self, pixels: np.ndarray) -> np.ndarray:
        if self._transposed:
            pixels = pixels.swapaxes(0, 1)
        return pixels[:: self._steps[0], :: self._steps[1]]


@dataclass(eq=False, kw_only=True)
class DecodedFrame(Frame):
    """Converted to RGB only on demand, since many frames are dropped or unchanged."""

    native: av.VideoFrame
    converter: Converter

    def content(self) -> np.ndarray:
        return self.converter.upright_array(self.native)

    def decoded(self, wanted: Size | None, max_pixels: int) -> DecodedImage:
        if self.native.format.name in PLANAR_FORMATS and opencv():
            return _PlanarImage(self)
        return super().decoded(wanted, max_pixels)

    def downscaled(self, size: Size) -> np.ndarray:
        """The planes are resized first, so that only the small image is converted."""
        frame, size = self.native, self.converter.turned(size)
        luma, *chroma = self.planes()
        # Chroma has too little detail to need a good filter.
        planes = [resize(luma[..., None], size), *(halve_down_to(one, size) for one in chroma)]
        is_full_range = "j" in frame.format.name or frame.color_range == ColorRange.JPEG
        matrix = _rgb_from_yuv(frame.colorspace, is_full_range)
        return self.converter.upright(opencv().transform(opencv().merge(planes), matrix))

    def planes(self) -> list[np.ndarray]:
        frame: Any = self.native
        if _is_high_bit_depth_grey(frame):
            return [frame.to_ndarray()]
        if frame.format.name not in PLANAR_FORMATS:
            frame = self.converter.reformat(frame, "yuv420p")
        return [
            np.frombuffer(plane, np.uint8).reshape(plane.height, -1)[:, : plane.width]
            for plane in frame.planes
        ]


class _PlanarImage(DecodedImage):
    """A frame that is converted at full size only if a crop or a large copy is asked for."""

    _frame: DecodedFrame
    is_high_bit_depth = False

    def __init__(self, frame: DecodedFrame) -> None:
        size = frame.converter.turned((frame.native.width, frame.native.height))
        vars(self).update(_frame=frame, size=size, region=None)  # the base class is frozen

    @cached_property
    def pixels(self) -> np.ndarray:  # type: ignore[override]
        return self._frame.content()

    def limited_size(self, side: int) -> Size:
        return min(self.size[0], side), min(self.size[1], side)

    def samples(self, size: Size, window: IntensityWindow | None = None) -> np.ndarray:
        is_small = 2 * size[0] <= self.size[0] and 2 * size[1] <= self.size[1]  # no larger than the chroma
        return self._frame.downscaled(size) if is_small else super().samples(size, window)


@cache
def _rgb_from_yuv(colourspace: int, is_full_range: bool) -> np.ndarray:
    """An affine matrix (3, 4). On a small image, OpenCV applies it far faster than FFmpeg converts."""
    red, blue = LUMA_SHARES.get(colourspace, BT_601)
    luma = np.array([red, 1 - red - blue, blue])
    forward = np.stack([luma, ([0, 0, 1] - luma) / (2 - 2 * blue), ([1, 0, 0] - luma) / (2 - 2 * red)])
    spans, zeros = ((255, 255, 255), (0, 128, 128)) if is_full_range else ((219, 224, 224), (16, 128, 128))
    inverse = np.linalg.inv(forward) * 255 / spans
    return np.column_stack([inverse, -inverse @ zeros])


def _is_high_bit_depth_grey(frame: av.VideoFrame) -> bool:
    """Such frames, as from a thermal camera, keep their values."""
    return frame.format.name.startswith("gray1")


def deinterlaced(frames: Iterator[av.VideoFrame]) -> Iterator[av.VideoFrame]:
    """An interlaced frame holds two moments, which put a comb on every moving edge."""
    for (width, height, pixel_format, interlaced), run in groupby(frames, _layout):
        if not interlaced:
            yield from run
            continue
        first, graph = next(run), av.filter.Graph()
        source = graph.add_buffer(width=width, height=height, format=pixel_format, time_base=first.time_base)
        graph.link_nodes(source, graph.add("yadif"), graph.add("buffersink")).configure()
        for frame in chain([first], run, [None]):
            graph.vpush(frame)
            try:
                while True:
                    yield graph.vpull()
            except (BlockingIOError, EOFError):
                pass


def _layout(frame: av.VideoFrame) -> tuple[int, int, str, bool]:
    return frame.width, frame.height, frame.format.name, bool(frame.interlaced_frame)
