import io

import numpy as np
import pytest
from PIL import Image, ImageSequence

from edgefsl import Classifier
from edgefsl.errors import InputError
from edgefsl.images import NamedImage, as_sources, read_image


class Tensor:
    """Converts to an array and iterates over its first axis, as other libraries' tensors do."""

    def __init__(self, array):
        self.array, self.shape = array, array.shape

    def __array__(self, dtype=None, copy=None):
        return self.array

    def __iter__(self):
        return map(Tensor, self.array)


def forms(path):
    content = path.read_bytes()
    (written := io.BytesIO()).write(content)
    pixels = np.asarray(Image.open(io.BytesIO(content)))
    with path.open("rb") as file, Image.open(path) as unread, Image.open(path) as loaded:
        loaded.load()
        yield from (content, bytearray(content), memoryview(content), written, file, unread, loaded)
    yield from (pixels, Tensor(pixels), Tensor(pixels[None]), memoryview(pixels), NamedImage("a", content))


def test_every_form_of_an_image_gives_its_features(encoder, queries):
    expected = encoder.embed(queries[0])
    for form in forms(queries[0]):
        assert encoder.embed(form) == pytest.approx(expected, abs=1e-5), type(form)


def test_every_form_of_a_large_jpeg_is_one_example(encoder, photo, tmp_path):
    photo.resize((2000, 1500)).save(path := tmp_path / "large.jpg")
    classifier = Classifier(encoder)
    [example] = classifier.add("a", path)
    assert all(classifier.add("a", form) == [example] for form in forms(path))


def test_an_image_that_was_changed_after_opening_is_not_read_from_its_file(encoder, queries):
    with Image.open(queries[0]) as image:
        image.paste("red", (0, 0, 400, 300))
        assert encoder.embed(image) == pytest.approx(encoder.embed(np.asarray(image)), abs=1e-5)


@pytest.mark.parametrize(
    "wrong",
    [io.BytesIO(b"one\ntwo\n"), io.StringIO("a\nb"), Tensor(np.zeros((3, 32, 32))), [[1, 2], [3, 4]], b""],
)
def test_one_wrong_image_is_one_error(classifier, wrong):
    assert [one.status for one in classifier.predict(wrong, keep_going=True)] == ["error"]


@pytest.mark.parametrize("kind", ["GIF", "PNG", "WEBP"])
def test_each_frame_of_an_animation_is_its_own_image(kind):
    first, *rest = (Image.new("RGB", (9, 9), (shade, 0, 0)) for shade in (0, 100, 200))
    first.save(stream := io.BytesIO(), kind, save_all=True, append_images=rest, lossless=True)
    frames = as_sources(ImageSequence.Iterator(Image.open(stream)))
    assert [read_image(frame).samples((1, 1))[0, 0, 0] for frame in frames] == [0, 100, 200]


def test_an_iterator_that_rewrites_one_file_is_refused(encoder, queries, tmp_path):
    def snapshots():
        for query in queries[:2]:
            (path := tmp_path / "frame.jpg").write_bytes(query.read_bytes())
            yield path

    with pytest.raises(InputError, match=r"frame\.jpg was rewritten"):
        encoder.embed(snapshots())
    expected = encoder.embed(queries[:2])
    np.testing.assert_array_equal(encoder.embed(path.read_bytes() for path in snapshots()), expected)
    np.testing.assert_array_equal(encoder.embed(iter([queries[0]] * 2)), expected[[0, 0]])


def test_an_iterator_may_reuse_its_image_or_buffer(encoder, queries, tmp_path):
    frames = [np.asarray(Image.open(io.BytesIO(path.read_bytes()))) for path in queries[::3]]
    first, *rest = map(Image.fromarray, frames)
    first.save(tmp_path / "pages.tif", save_all=True, append_images=rest)

    def in_one_array(step):
        buffer = np.empty_like(frames[0])
        for frame in frames:
            buffer[:] = frame[..., ::step]
            yield buffer[..., ::step]

    def in_one_stream():
        stream = io.BytesIO()
        for path in queries[::3]:
            stream.seek(0)
            stream.write(path.read_bytes())
            stream.truncate()
            yield stream

    with Image.open(tmp_path / "pages.tif") as pages:
        for iterator in ImageSequence.Iterator(pages), in_one_array(1), in_one_array(-1), in_one_stream():
            assert encoder.embed(iterator) == pytest.approx(encoder.embed(frames), abs=1e-5)
        assert len(Classifier(encoder).add("a", ImageSequence.Iterator(pages))) == 4
