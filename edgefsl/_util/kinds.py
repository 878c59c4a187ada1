"""Telling what kind of file a path holds, so that no output replaces another kind and errors can name it."""

import mimetypes
import os
import re
import zipfile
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
MAX_PLOT_BYTES = 2**24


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

# These decide whatever the file is called. A truncated bundle still matches: its manifest is first.
_SIGNATURES = {
    Kind.BUNDLE: rb'PK.*?"format": "edgefsl bundle"',
    Kind.CLASSIFIER: rb'PK.*?"format": "edgefsl classifier"',
    Kind.CHECKPOINT: rb'PK.{28}[^/]*/data\.pkl|.{4}\0{4}\{"',  # torch.save; safetensors
    Kind.IMAGE: rb"\xff\xd8\xff|\x89PNG|GIF8[79]a|II\*\0|MM\0\*|RIFF.{4}WEBP|.{4}ftyp(hei|mif1|avif)",
    Kind.VIDEO: rb".{4}ftyp|\x1a\x45\xdf\xa3|RIFF.{4}AVI ",
    Kind.PAGE: rb"(?i)\s*<(!doctype html|html)",
}
_BINARY_SUFFIXES = {
    ".bundle": Kind.BUNDLE,
    ".fsl": Kind.CLASSIFIER,
    ".onnx": Kind.ONNX,
    **dict.fromkeys((".pt", ".pth", ".ckpt", ".safetensors"), Kind.CHECKPOINT),
    **dict.fromkeys(IMAGE_SUFFIXES, Kind.IMAGE),
    **dict.fromkeys(VIDEO_SUFFIXES, Kind.VIDEO),
}
_TEXT_TYPES = {
    "text/html": Kind.PAGE,
    **dict.fromkeys(("text/plain", "text/csv", "text/tab-separated-values", "application/json"), Kind.TEXT),
}
_RESULT_SUFFIXES = (".csv", ".json", ".jsonl", ".log", ".out", ".tsv", ".txt")
# How the commands' results begin: as a table, as CSV, as JSON, and as the GPU report.
_RESULTS = re.compile(
    rb"(.*\n)?-+  -+|(path|model|images|true class),|\[?\s*\{\s*\"(path|model|images|healthy|hardware)\""
    rb"|# edgefsl on a GPU"
)


def kind_of(path: StrPath) -> Kind:
    """The kind of an existing file: by its content where that tells, and else by its suffix."""
    path = Path(path)
    if not path.is_file():  # reading a pipe would wait, or take its content away
        return Kind.FOLDER if path.is_dir() else Kind.OTHER
    suffix = path.suffix.lower()
    with path.open("rb") as stream:
        head = stream.read(MAX_PLOT_BYTES if suffix == ".pdf" else HEAD_BYTES)  # a PDF names its maker last
    if not head:
        return Kind.EMPTY
    if suffix in (".png", ".svg", ".pdf", ".jpg") and b"Matplotlib" in head:
        return Kind.PLOT
    if suffix in (".mjpg", ".mjpeg"):  # it starts as a JPEG does
        return Kind.VIDEO
    for kind, signature in _SIGNATURES.items():
        if re.match(signature, head, re.DOTALL):
            return kind
    if not re.search(rb"[\x00-\x08]", head):
        # Python's own table, without the system's additions, tells source code from results.
        media_type = mimetypes.MimeTypes().types_map[True].get(suffix, "text/plain")
        return _TEXT_TYPES.get(media_type, Kind.OTHER)
    if suffix in _BINARY_SUFFIXES:
        return _BINARY_SUFFIXES[suffix]
    return Kind.ZIP if b"manifest.json" not in head and zipfile.is_zipfile(path) else Kind.OTHER


def holds_results(path: Path) -> bool:
    """Whether a text file is named or begins as results do, unlike a README or a Makefile."""
    with path.open("rb") as stream:
        return path.suffix.lower() in _RESULT_SUFFIXES or bool(_RESULTS.match(stream.read(HEAD_BYTES)))


def wrong_kind(path: StrPath, wanted: str) -> str:
    """A message that says what the file at `path` is, if not `wanted`, and what to do with it."""
    kind = kind_of(path)
    return f"{path} is {kind.value}, not {wanted}" + (f": {_USES[kind]}" if kind in _USES else "")
