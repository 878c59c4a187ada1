import shutil

import pytest

from edgefsl._util.kinds import Kind, kind_of


@pytest.mark.parametrize("name", ["file", "results.csv", "parts.fsl", "page.html", "plot.png"])
def test_content_decides_whatever_the_name(tmp_path, name, saved, bundle_path, queries):
    for original, kind in {saved: Kind.CLASSIFIER, bundle_path: Kind.BUNDLE, queries[0]: Kind.IMAGE}.items():
        assert kind_of(shutil.copy(original, tmp_path / name)) is kind


@pytest.mark.parametrize(
    ("name", "content", "kind"),
    [
        ("results.csv", b"path,label", Kind.TEXT),
        ("train.py", b"import os", Kind.OTHER),
        ("own.onnx", b"\x08\x07\x12\x07pytorch", Kind.ONNX),
        ("weights", b'\x02\0\0\0\0\0\0\0{"a', Kind.CHECKPOINT),
        ("clip.mjpg", b"\xff\xd8\xff", Kind.VIDEO),
        ("photos.zip", b"PK", Kind.ZIP),
        ("zeroed.fsl", bytes(100), Kind.CLASSIFIER),
        ("photo.jpg", b"", Kind.EMPTY),
    ],
)
def test_other_kinds(tmp_path, name, content, kind):
    (tmp_path / name).write_bytes(content)
    assert kind_of(tmp_path / name) is kind
