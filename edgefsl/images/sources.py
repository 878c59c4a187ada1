"""The forms that callers pass images in, and reading any of them under its name."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from edgefsl._util.files import StrPath, Version, file_version
from edgefsl._util.text import one_line
from edgefsl.errors import ImageError, InputError
from edgefsl.images.arrays import is_bgr_view
from edgefsl.images.decoded import DecodedImage
from edgefsl.images.decoding import FORMATS, MAX_PIXELS, decode
from edgefsl.images.discover import find_images
from edgefsl.images.resize import Size


@dataclass(frozen=True, eq=False)
class NamedImage:
    """An image that is not a path, with the name that it goes by in predictions and errors."""

    name: str
    content: Any

    def decoded(self, wanted: Size | None = None, max_pixels: int = MAX_PIXELS) -> DecodedImage:
        if isinstance(self.content, Exception):  # from an image that had to be read at once
            raise self.content
        if isinstance(self.content, DecodedImage):
            return self.content
        return decode(self.content, wanted, max_pixels)


Source = StrPath | bytes | BinaryIO | Image.Image | NamedImage | ArrayLike
Images = Source | Iterable[Source]


def as_sources(images: Images) -> list[NamedImage]:
    """The images in an argument that may be one image, one folder, or any number of images."""
    items: Any = images
    if isinstance(images, str | os.PathLike):
        items = find_images([images])
    elif _is_one_image(images):
        items = [images]
    elif not isinstance(images, Iterable):
        raise InputError(f"expected paths, bytes, Pillow images or arrays, not {type(images).__name__}")
    if isinstance(items, list | tuple | np.ndarray):
        return [named(item, index) for index, item in enumerate(items)]
    # Any other iterable may give each image in the same object, buffer or file.
    return [named(item, index, copy=True) for index, item in enumerate(_refusing_rewrites(items))]


def named(source: Any, index: int = 0, *, copy: bool = False) -> NamedImage:
    """Name the `index`-th image of a call. A stream is read now, and with `copy` so is any other buffer."""
    if isinstance(source, NamedImage) and type(source) is not NamedImage:
        return source  # the library's own, which never changes
    content = source.content if isinstance(source, NamedImage) else source
    try:
        content = _snapshot(content, copy)
    except Exception as error:  # reported in this image's turn, like any other fault of it
        content = error
    return NamedImage(_name_of(source) or f"image {index}", content)


def read_image(
    source: Source, wanted: int | Size | None = None, max_pixels: int = MAX_PIXELS
) -> DecodedImage:
    """Decode one image, or raise ImageError. A JPEG may hold only enough pixels for the `wanted` size."""
    image = named(source)
    with errors_named(image.name):
        return image.decoded((wanted, wanted) if isinstance(wanted, int) else wanted, max_pixels)


@contextmanager
def errors_named(name: str) -> Iterator[None]:
    """Raise any failure as an ImageError: decoders raise almost anything on a damaged file."""
    try:
        yield
    except ImageError:
        raise
    except MemoryError:
        raise ImageError(name, "there is not enough memory to decode it") from None
    except Exception as error:
        raise ImageError(name, getattr(error, "strerror", None) or one_line(error) or repr(error)) from error


def _refusing_rewrites(items: Iterable[Any]) -> Iterator[Any]:
    """Files are read after the last item, when one that was rewritten holds only its last image."""
    versions: dict[Path, Version] = {}
    for item in items:
        if isinstance(item, str | os.PathLike):
            version = file_version(path := Path(item))
            if versions.setdefault(path, version) != version:
                raise InputError(f"{path} was rewritten between two images: give each one's bytes instead")
        yield item


def _name_of(source: object) -> str | None:
    if not isinstance(source, str | os.PathLike):
        source = getattr(source, "filename" if isinstance(source, Image.Image) else "name", None)
    return os.fspath(source) if isinstance(source, str | os.PathLike) else None


def _is_one_image(images: Any) -> bool:
    """Iterating over one image would pass its rows, bytes or lines off as images."""
    is_stream = hasattr(images, "read")
    if is_stream or isinstance(images, bytes | bytearray | memoryview | Image.Image | NamedImage):
        return True
    if isinstance(images, list | tuple):  # pixels in nested lists
        return bool(images) and isinstance(images[0], list | int | float)
    if not (hasattr(images, "__array__") or hasattr(images, "__array_interface__")):
        return False
    dimensions = len(getattr(images, "shape", ()))
    is_paths = dimensions == 1 and np.asarray(images).dtype.kind in "UO"
    return not (is_paths or dimensions == 4)


def _snapshot(content: Any, copy: bool) -> Any:
    if isinstance(content, Image.Image) and _is_untouched_file(content):
        content = content.fp  # type: ignore[attr-defined]
    if hasattr(content, "read"):
        return _whole_content(content)
    if isinstance(content, bytearray) or (isinstance(content, memoryview) and content.ndim == 1):
        return bytes(content)
    if not copy or isinstance(content, str | os.PathLike | bytes | DecodedImage | Exception):
        return content
    image = decode(content)
    pixels = image.pixels
    if isinstance(pixels, np.ndarray) and is_bgr_view(pixels):
        return replace(image, pixels=pixels[..., ::-1].copy()[..., ::-1])
    return replace(image, pixels=pixels.copy())


def _whole_content(stream: Any) -> bytes:
    """All of a stream, as Pillow would read it. Its position is kept, since its owner may read on."""
    if getattr(stream, "seekable", bool)():
        position = stream.tell()
        stream.seek(0)
        content = stream.read()
        stream.seek(position)
    else:
        content = stream.read()
    if isinstance(content, str):
        raise ValueError("the file is open as text: open it with the mode 'rb'")
    return bytes(content)


def _is_untouched_file(image: Any) -> bool:
    """Whether `image` is as `Image.open` left it. Its file then reads exactly as it would by its path."""
    is_unread = getattr(image, "tile", None) and image.fp and not image.decoderconfig
    is_one_image = image.format == "MPO" or (
        image.format in FORMATS and not getattr(image, "is_animated", False)
    )
    return bool(is_unread and is_one_image) and image.tell() == 0
