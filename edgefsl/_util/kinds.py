"""Kinds of file, so that an error can say what a misplaced file is and where it belongs."""

import os
import re
from enum import Enum
from pathlib import Path

StrPath = str | os.PathLike[str]

IMAGE_SUFFIXES = frozenset(
    ".jpg .jpeg .jpe .jfif .mpo .png .apng .webp .avif .bmp .tif .tiff .gif .heic .heif .hif "  # noqa: SIM905
    ".pbm .pgm .ppm .pnm".split()
)
VIDEO_SUFFIXES = frozenset(
    ".mp4 .m4v .mov .mkv .webm .avi .wmv .flv .mpg .mpeg .ts .mts .m2ts .3gp .ogv .mjpg .mjpeg "  # noqa: SIM905
    ".h264 .264 .h265 .265 .hevc .y4m".split()
)
HEAD_BYTES = 4096


class Kind(Enum):
    """Each value is what a message calls that kind."""

    BUNDLE = "a bundle"
    CLASSIFIER = "a saved classifier"
    CHECKPOINT = "a checkpoint"
    ONNX = "an ONNX model"
    IMAGE = "an image"
    VIDEO = "a video"
    PLOT = "a plot"
    PAGE = "a web page"
    TEXT = "a text file"  # results as a table, CSV or JSON
    ZIP = "a zip archive"
    FOLDER = "a folder"
    EMPTY = "an empty file"
    OTHER = "a file of another kind"


MODEL_FILES = (Kind.BUNDLE, Kind.CLASSIFIER, Kind.CHECKPOINT)  # these say what they are; results don't

_USES = {
    Kind.BUNDLE: "pass it as --model",
    Kind.CLASSIFIER: "pass it as --support, or to Classifier.load",
    Kind.CHECKPOINT: "make a bundle of it with `edgefsl export --checkpoint`",
    Kind.ONNX: "a bundle also records the preprocessing, so export the PyTorch weights with "
    "`edgefsl export --backbone NAME --checkpoint FILE`",
    Kind.IMAGE: "pass it as --query, or add it to a class with `edgefsl enroll --add LABEL`",
    Kind.VIDEO: "pass it as --source to `edgefsl watch`",
    Kind.ZIP: "unpack it, and pass what it holds",
    Kind.FOLDER: "pass a folder of images as --query, and a folder of classes as --support",
}

# A truncated bundle or classifier still matches, since its manifest comes first.
_SIGNATURES = {
    Kind.BUNDLE: rb'PK.*?"format": "edgefsl bundle"',
    Kind.CLASSIFIER: rb'PK.*?"format": "edgefsl classifier"',
    Kind.CHECKPOINT: rb'PK.{28}[^/]*/data\.pkl|.{4}\0{4}\{"',  # torch.save; safetensors
    Kind.IMAGE: rb"\xff\xd8\xff|\x89PNG",
    Kind.VIDEO: rb".{4}ftyp(iso|mp4|qt)",
    Kind.EMPTY: rb"\Z",
}
_SUFFIXES = {
    ".bundle": Kind.BUNDLE,
    ".fsl": Kind.CLASSIFIER,
    ".onnx": Kind.ONNX,
    ".zip": Kind.ZIP,
    **dict.fromkeys((".pt", ".pth", ".ckpt", ".safetensors"), Kind.CHECKPOINT),
    **dict.fromkeys((".csv", ".json", ".txt"), Kind.TEXT),
    **dict.fromkeys(IMAGE_SUFFIXES, Kind.IMAGE),
    **dict.fromkeys(VIDEO_SUFFIXES, Kind.VIDEO),
}


def declared_kind(path: Path) -> Kind | None:
    """The kind that a file's first bytes declare, if they do."""
    with path.open("rb") as stream:
        head = stream.read(HEAD_BYTES)
    return next((kind for kind, start in _SIGNATURES.items() if re.match(start, head, re.DOTALL)), None)


def kind_of(path: StrPath) -> Kind:
    """The kind of an existing file: the one that it declares, or else its suffix's."""
    path = Path(path)
    if not path.is_file():  # reading a pipe would wait, or take its content away
        return Kind.FOLDER if path.is_dir() else Kind.OTHER
    declared, named = declared_kind(path), _SUFFIXES.get(path.suffix.lower(), Kind.OTHER)
    is_mjpeg = (declared, named) == (Kind.IMAGE, Kind.VIDEO)
    return named if is_mjpeg else declared or named


def wrong_kind(path: StrPath, wanted: str) -> str:
    """A message that says what the file at `path` is, if not `wanted`, and what to do with it."""
    kind = kind_of(path)
    return f"{path} is {kind.value}, not {wanted}" + (f": {_USES[kind]}" if kind in _USES else "")
