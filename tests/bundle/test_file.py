import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgefsl import Encoder
from edgefsl.bundle import Bundle, PatchLayout, Preprocessing, check_features, open_bundle, write_bundle
from edgefsl.errors import BackendError, BundleError


@pytest.fixture
def tiny(bundle_path, tmp_path):
    path = tmp_path / "tiny.bundle"
    write_bundle(path, Bundle(bundle_path).manifest, {"fp32": b"graph"}, np.uint8([[1]]), np.float32([[1]]))
    return path


def rewrite(path, members=(), **fields):
    with zipfile.ZipFile(path) as archive:
        content = {name: archive.read(name) for name in archive.namelist()}
    content["manifest.json"] = json.dumps(json.loads(content["manifest.json"]) | fields)
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in (content | dict(members)).items():
            archive.writestr(name, data)


@given(place=st.floats(0, 1, exclude_max=True), cut=st.booleans())
def test_damage_anywhere_is_an_error_or_harmless(tiny, place, cut):
    content = bytearray(tiny.read_bytes())
    position = int(place * len(content))
    content[position] ^= 0xFF
    (damaged := tiny.with_name("damaged")).write_bytes(content[:position] if cut else content)
    try:
        bundle = Bundle(damaged)
        assert (bundle.manifest, bundle.graph("fp32")) == (Bundle(tiny).manifest, b"graph")
    except BundleError as error:
        assert "copy or export it again" in str(error)


def test_a_swapped_graph_fails_its_checksum(tiny):
    rewrite(tiny, {"fp32.onnx": b"other"})
    with pytest.raises(BundleError, match="fails its checksum"):
        Bundle(tiny).graph("fp32")


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_format_1_opens_whole(precision):
    with Encoder(Path(__file__).parents[1] / "format-1.bundle.zip", "cpu", precision) as encoder:
        bundle, about = encoder.bundle, encoder.bundle.manifest
        assert (about.name, about.trained, about.spread, about.license) == ("doctor", False, 0.5, "MIT")
        assert bundle.graph_names == ("pooled",) and "edgefsl export" in bundle.why_no_patches
        assert about.preprocessing == Preprocessing(16, None, "bilinear", (0, 0, 0), (1, 1, 1))
        assert encoder.embed(bundle.probe_pixels) == pytest.approx(bundle.probe_features, abs=2e-3)


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_format_2_opens_whole(precision):
    with Encoder(Path(__file__).parents[1] / "format-2.bundle.zip", "cpu", precision) as encoder:
        bundle = encoder.bundle
        assert (bundle.manifest.name, bundle.graph_names) == ("tiny", ("pooled", "patches"))
        assert encoder.patches.layout == PatchLayout(16, 32, (6, 6))  # opening the graph runs its probe
        assert encoder.embed(bundle.probe_pixels) == pytest.approx(bundle.probe_features, abs=2e-3)


def test_a_newer_format_asks_for_an_upgrade(tiny):
    rewrite(tiny, format_version=3, unheard_of=True)
    with pytest.raises(BundleError, match=r"format 3.*upgrade edgefsl"):
        Bundle(tiny)


def test_a_manifest_cannot_point_outside_the_file(tiny):
    rewrite(tiny, {"../fp32.onnx": b"graph"}, checksums={"../fp32.onnx": Bundle(tiny).digest("fp32")})
    with pytest.raises(BundleError, match="no fp32 graph"):
        Bundle(tiny).graph("fp32")
    assert not (tiny.parent.parent / "fp32.onnx").exists()


def test_a_classifier_is_not_a_bundle(saved):
    with pytest.raises(BundleError, match="is a saved classifier, not a bundle"):
        Bundle(saved)


def test_a_missing_bundle_says_what_to_run_and_copy(cache):
    with pytest.raises(BundleError, match=f"edgefsl export --backbone timm/x .* copy that file to {cache}"):
        open_bundle("timm/x")
    with pytest.raises(BundleError, match="no bundle file at"):
        open_bundle("models/x")


def test_a_url_is_refused_without_its_password():
    with pytest.raises(BundleError, match="is a URL") as refusal:
        open_bundle("https://user:SECRET@models.invalid/a.bundle")
    assert "SECRET" not in str(refusal.value)


@pytest.mark.parametrize("wrong", [[[1, 0], [1, 0]], [[1, 0], [0, 2]], [[1, 0], [0, np.nan]], [[1, 0]]])
def test_the_probe_checks_every_row(wrong):
    with pytest.raises(BackendError):
        check_features(np.float32(wrong), np.eye(2), "fp16", "a back end")
