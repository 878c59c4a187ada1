import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from edgefsl import Encoder
from edgefsl.errors import BackendError, ImageError


def test_features_are_unit_length_and_match_pytorchs(encoder):
    features = encoder.embed(encoder.bundle.probe_pixels)
    assert features.dtype == np.float32
    assert np.linalg.norm(features, axis=1) == pytest.approx(1, abs=1e-5)
    assert features == pytest.approx(encoder.bundle.probe_features, abs=1e-4)


def test_paths_images_and_arrays_agree_alone_and_in_a_batch(encoder, queries, photo):
    bgr = np.asarray(photo)[..., ::-1].copy()
    expected = encoder.embed(queries)[:1]
    with Image.open(queries[0]) as unread:
        for source in (queries[0], str(queries[0]), unread, np.asarray(photo), bgr[..., ::-1], iter([photo])):
            assert encoder.embed(source) == pytest.approx(expected, abs=1e-5)


def test_nothing_gives_no_rows(encoder):
    assert encoder.embed([]).shape == (0, encoder.bundle.manifest.dimension)


def test_an_unreadable_image_is_named(encoder, queries):
    with pytest.raises(ImageError, match=r"missing\.jpg"):
        encoder.embed([*queries, "missing.jpg", *queries])


def test_features_that_come_back_nan_are_an_error(encoder, photo, monkeypatch):
    monkeypatch.setattr(encoder.backend, "embed", lambda pixels: np.full((len(pixels), 1), np.nan))
    with pytest.raises(BackendError, match="NaN"):
        encoder.embed(photo)


def test_the_runtime_uses_neither_torch_nor_the_network(bundle_path, examples):
    program = f"""
import os, sys
os.environ.pop("ORT_DISABLE_TELEMETRY")
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and sys.exit(event))
from edgefsl import Classifier
classifier = Classifier.from_folder({str(examples / "support")!r}, {str(bundle_path)!r})
classifier.predict({str(examples / "query")!r})
heavy = {{"torch", "timm", "edgefsl_export", "matplotlib", "cv2"}} & set(sys.modules)
print(os.environ["ORT_DISABLE_TELEMETRY"], sorted(heavy))
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert result.stdout == "1 []\n"


def test_a_stream_of_single_images_matches_a_batch(bundle_path, queries):
    with Encoder(bundle_path, backend="cpu") as fresh:
        singly = np.concatenate([fresh.embed(path) for path in queries])
        assert singly == pytest.approx(fresh.embed(queries), abs=1e-5)
