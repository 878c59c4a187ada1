import io
import pickle

import numpy as np
import pytest
from PIL import Image, PngImagePlugin
from synthetic import deepen

from edgefsl import Classifier
from edgefsl.images import read_image
from edgefsl.support import packing

SECRET = "Where I live"


@pytest.mark.parametrize("orientation", [1, 6])
@pytest.mark.parametrize("kind", ["JPEG", "MPO", "PNG", "WEBP", "TIFF"])
def test_an_example_keeps_its_pixels_and_none_of_its_metadata(encoder, photo, kind, orientation):
    exif, text = Image.Exif(), PngImagePlugin.PngInfo()
    exif.update({0x0112: orientation, 0x010E: SECRET})
    text.add_text("Comment", SECRET)
    options = {"comment": SECRET, "xmp": SECRET.encode(), "pnginfo": text}
    options |= {"exif": exif.tobytes()} if (kind, orientation) != ("PNG", 1) else {}
    options |= {"save_all": True, "append_images": [photo]} if kind == "MPO" else {}
    photo.save(stream := io.BytesIO(), kind, **options)
    [example] = Classifier(encoder).add("a", stream.getvalue() + SECRET.encode())
    assert SECRET.encode() not in bytes(example.content)
    assert np.array_equal(read_image(example).resized(), read_image(stream).resized())


def test_a_frame_is_kept_at_full_size_and_nearly_exactly(encoder, photo):
    frame, classifier = np.asarray(photo.resize((1920, 1080))), Classifier(encoder)
    [example] = classifier.add("a", frame)
    assert np.abs(classifier.example_image(example.id) - frame.astype(int)).mean() < 0.7
    assert len(bytes(example.content)) < frame.nbytes / 5


@pytest.mark.parametrize("convert", [np.asarray, lambda image: deepen(image, 16)])
def test_a_huge_image_is_kept_smaller_and_still_takes_a_roi(encoder, photo, monkeypatch, convert):
    monkeypatch.setattr(packing, "MAX_PIXELS", 513 * 385)
    large, classifier = convert(photo.resize((1023, 767))), Classifier(encoder)
    [example] = classifier.add("a", large)
    assert np.shape(example.decoded().pixels)[1] <= 513
    classifier.set_roi(roi := (200, 100, 600, 600))
    assert (classifier.support.features.pooled @ encoder.embed(large, roi=roi).T).item() > 0.95


def test_many_new_examples_wait_on_disk(classifier, queries, monkeypatch):
    monkeypatch.setattr(packing, "MAX_BYTES_IN_MEMORY", 20_000)
    added = classifier.add("new", queries)
    assert sum(isinstance(example.content, packing.Spooled) for example in added) > 6
    for example in [*added, *pickle.loads(pickle.dumps(added))]:
        assert read_image(example).digest() == example.id
