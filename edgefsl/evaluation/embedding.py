"""From labelled images to the features that episodes are drawn from."""

import logging
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edgefsl._util.files import file_sha256
from edgefsl.encoder import Encoder
from edgefsl.errors import ImageError
from edgefsl.images import Framing, as_sources, shared_window
from edgefsl.images.datasets import Classes, flatten

log = logging.getLogger(__name__)


class LabelledFeatures(NamedTuple):
    features: np.ndarray  # (M, D)
    labels: np.ndarray  # (M,) places among the class names
    errors: list[ImageError]


def without_copies(classes: Classes) -> dict[str, list[Path]]:
    """Keep one of each class's identical files: a copy of an example would be no test of it."""
    kept = {
        name: list({_fingerprint(path): path for path in paths}.values()) for name, paths in classes.items()
    }
    if copies := sum(map(len, classes.values())) - sum(map(len, kept.values())):
        log.warning("Leaving out %d files that are copies of others in their class", copies)
    return kept


def embed_classes(encoder: Encoder, classes: Classes, progress: bool) -> LabelledFeatures:
    """Embed each image once. Those that cannot be read are left out."""
    paths, labels = flatten(classes)
    sources = as_sources(paths)
    framing = Framing(window=shared_window(sources, Framing()))
    encoding = encoder.encode(sources, framing, keep_going=True, progress=progress)
    return LabelledFeatures(
        encoding.features.pooled, labels[encoding.indices], list(encoding.errors.values())
    )


def _fingerprint(path: Path) -> bytes | Path:
    try:
        return file_sha256(path)
    except OSError:
        return path  # the encoder names the fault
