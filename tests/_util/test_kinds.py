import shutil
import zipfile

import pytest
from PIL import Image

from edgefsl._util.kinds import Kind, kind_of


@pytest.mark.parametrize("name", ["file", "results.csv", "parts.fsl", "page.html", "plot.png"])
def test_content_decides_whatever_the_name(tmp_path, name, saved, bundle_path, queries):
    for original, kind in {saved: Kind.CLASSIFIER, bundle_path: Kind.BUNDLE, queries[0]: Kind.IMAGE}.items():
        assert kind_of(shutil.copy(original, tmp_path / name)) is kind


@pytest.mark.parametrize(
    ("name", "content", "kind"),
    [
        ("results.csv", "path,label\né.jpg,a\n".encode(), Kind.TEXT),
        ("results.jsonl", b'{"label": "a"}', Kind.TEXT),
        ("notes.fsl", b"notes", Kind.TEXT),
        ("train.py", b"import os", Kind.OTHER),
        ("report", b"<!DOCTYPE html>", Kind.PAGE),
        ("drawing.svg", b"<svg/>", Kind.OTHER),
        ("own.onnx", b"\x08\x07\x12\x07pytorch", Kind.ONNX),
        ("weights", b'\x02\0\0\0\0\0\0\0{"a', Kind.CHECKPOINT),
        ("clip.bin", b"\0\0\0\x20ftypisom", Kind.VIDEO),
        ("photo.bin", b"\0\0\0\x18ftypheic", Kind.IMAGE),
        ("clip.h264", b"\0\0\0\1\x67", Kind.VIDEO),
        ("zeroed.fsl", bytes(100), Kind.CLASSIFIER),
        ("results.csv", bytes(100), Kind.OTHER),
        ("photo.jpg", b"", Kind.EMPTY),
    ],
)
def test_other_kinds(tmp_path, name, content, kind):
    (tmp_path / name).write_bytes(content)
    assert kind_of(tmp_path / name) is kind


def test_a_zip_of_photos_is_not_one_of_ours(tmp_path, queries):
    with zipfile.ZipFile(path := tmp_path / "photos.zip", "w") as archive:
        archive.write(queries[0], "a.jpg")
    assert kind_of(path) is Kind.ZIP


@pytest.mark.parametrize("suffix", ["png", "svg", "pdf"])
def test_a_plot_is_told_from_a_photo(tmp_path, suffix):
    pytest.importorskip("matplotlib.figure").Figure((1, 1)).savefig(plot := tmp_path / f"plot.{suffix}")
    Image.new("RGB", (8, 8)).save(photo := tmp_path / "photo.png")
    assert (kind_of(plot), kind_of(photo)) == (Kind.PLOT, Kind.IMAGE)
