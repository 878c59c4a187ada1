"""Making a bundle with no torch, from a template: an exported bundle with zeros in place of its weights.

A template keeps the checksums of the whole graphs, so a wrong filling would fail them.
`python -m edgefsl_export.templates` writes the templates.
"""

import json
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edgefsl._util.files import StrPath, atomic_write
from edgefsl.bundle.file import FORMAT
from edgefsl.bundle.weights import load_weights

TEMPLATES = Path(__file__).with_name("templates")
BLANK, INDEX = "blank", "index.json"  # a template's members
NORM_EPSILON = np.float32(1e-5)


class Slot(NamedTuple):
    """A place in the file for one tensor."""

    offset: int
    dtype: str
    tensor: str
    norm: str | None  # the batch normalisation that is folded into it

    def values(self, tensors: Mapping[str, np.ndarray]) -> np.ndarray:
        """The same bits on every machine, since IEEE 754 fixes how each of these steps rounds."""
        values = tensors[self.tensor]
        if self.norm:
            scale = tensors[f"{self.norm}.weight"] / np.sqrt(
                tensors[f"{self.norm}.running_var"] + NORM_EPSILON
            )
            if values.ndim == 1:
                values = values - tensors[f"{self.norm}.running_mean"] * scale
            else:
                values = values * scale.reshape(-1, 1, 1, 1)
        return values.astype(self.dtype)


def template_path(name: str) -> Path:
    return TEMPLATES / f"{name}.zip"


def write_from_template(name: str, path: StrPath) -> None:
    """Write the bundle of one of the backbones in `WEIGHTS`."""
    tensors = load_weights(name)
    with zipfile.ZipFile(template_path(name)) as template:
        bundle, index = bytearray(template.read(BLANK)), json.loads(template.read(INDEX))
    for slot in map(Slot._make, index):
        content = slot.values(tensors).tobytes()
        bundle[slot.offset : slot.offset + len(content)] = content
    with atomic_write(path, FORMAT.kind) as stream:
        stream.write(bundle)
