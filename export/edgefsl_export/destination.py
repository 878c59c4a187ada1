"""Putting a bundle in the cache without losing what is there."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from edgefsl.bundle import Bundle, Manifest, cached_path
from edgefsl.errors import BundleError
from edgefsl_export import spta
from edgefsl_export.backbones import default_preprocessing

HASH_DIGITS = 8


def cache_name(manifest: Manifest, from_checkpoint: bool) -> str:
    """The backbone's name if the bundle is what that name stands for, and else a longer one.

    Saved classifiers rely on the weights that a name finds, so trained weights are never replaced by others.
    """
    name, size = manifest.name, manifest.preprocessing.size
    if size != default_preprocessing(manifest.name).size:
        name += f"-{size}px"
    stands_for_hub_weights = manifest.name not in spta.NETWORKS
    if (from_checkpoint and stands_for_hub_weights) or _holds_other_weights(name, manifest):
        name += f"-{manifest.weights[:HASH_DIGITS]}"
    return name


def _holds_other_weights(name: str, manifest: Manifest) -> bool:
    with suppress(FileNotFoundError, BundleError):  # exporting again is the cure for a damaged bundle
        present = Bundle(cached_path(name)).manifest
        return present.trained and present.weights != manifest.weights
    return False


def with_earlier_int8(
    path: Path, manifest: Manifest, graphs: dict[str, bytes]
) -> tuple[Manifest, dict[str, bytes]]:
    """Carry over the INT8 graph of the same network at `path`, whose calibration images may be gone."""
    with suppress(FileNotFoundError, BundleError):
        earlier = Bundle(path)
        same = (earlier.manifest.weights, earlier.manifest.preprocessing) == (
            manifest.weights,
            manifest.preprocessing,
        )
        if same and "int8" in earlier.precisions and "int8" not in graphs:
            provenance = earlier.manifest.provenance | manifest.provenance
            return replace(manifest, provenance=provenance), graphs | {"int8": earlier.graph("int8")}
    return manifest, graphs
