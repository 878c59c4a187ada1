"""Bundles: the one file that holds a backbone's graphs, and how a model's name finds one."""

from edgefsl.bundle.cache import SUFFIX, cached_path, locate, names_a_file, open_bundle
from edgefsl.bundle.file import (
    INPUT_NAME,
    OUTPUT_NAME,
    PATCHES,
    POOLED,
    Bundle,
    Manifest,
    PatchGraph,
    PatchLayout,
    Preprocessing,
    write_bundle,
)
from edgefsl.bundle.probe import PROBE_COSINE, check_features, check_patch_outputs

__all__ = [
    "INPUT_NAME",
    "OUTPUT_NAME",
    "PATCHES",
    "POOLED",
    "PROBE_COSINE",
    "SUFFIX",
    "Bundle",
    "Manifest",
    "PatchGraph",
    "PatchLayout",
    "Preprocessing",
    "cached_path",
    "check_features",
    "check_patch_outputs",
    "locate",
    "names_a_file",
    "open_bundle",
    "write_bundle",
]
