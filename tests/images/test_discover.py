import os

import pytest

from edgefsl.errors import InputError
from edgefsl.images import find_classes, find_images


def make(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return [root / name for name in names]


CLUTTER = (".DS_Store", "._a.jpg", "Thumbs.db", "__MACOSX/a.jpg", ".ipynb_checkpoints/a.jpg", "a.jpg.xmp")


def test_queries_are_found_at_any_depth_and_clutter_is_not(tmp_path):
    images = make(tmp_path, "A.JPG", "b c/d,é.HeiC", "b c/deep/er/e.tiff", os.fsdecode(b"caf\xe9.png"))
    make(tmp_path, *CLUTTER)
    assert find_images([tmp_path]) == images


def test_a_named_file_is_taken_once_whatever_it_is_called(tmp_path):
    odd, plain = make(tmp_path, ".scan", "a.jpg")
    assert find_images([odd, plain, tmp_path]) == [odd, plain]


def test_links_are_followed_but_not_round_loops_or_upwards(tmp_path):
    make(tmp_path, "query/real/a.jpg", "elsewhere/b.jpg", "private/c.jpg")
    query = tmp_path / "query"
    links = {"alias": "real", "linked": "../elsewhere", "real/loop": "..", "up": "..", "knot": "knot"}
    for name, target in links.items():
        (query / name).symlink_to(target)
    assert find_images([query]) == [query / "linked/b.jpg", query / "real/a.jpg"]


def test_a_linked_class_is_found_from_inside_its_target(tmp_path, monkeypatch):
    make(tmp_path, "glass/1.jpg", "support/metal/1.jpg")
    (tmp_path / "support/glass").symlink_to("../glass")
    monkeypatch.chdir(tmp_path / "glass")
    assert list(find_classes("../support")) == ["glass", "metal"]


def test_classes_are_the_subfolders(tmp_path):
    first, nested, second = make(tmp_path, "a/1.jpg", "a/more/2.png", "cafe\u0301/1.jpg")
    make(tmp_path, "notes.txt", *CLUTTER, *(f"a/{name}" for name in CLUTTER))
    (tmp_path / "loop").symlink_to(".")
    assert find_classes(tmp_path) == {"a": [first, nested], "caf\u00e9": [second]}


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["a/1.jpg", "b/.DS_Store"], "b has no images: add some"),
        (["a/1.jpg", "loose.jpg"], "loose.jpg lies beside the class folders: move it"),
        (["notes.txt"], "has no classes"),
    ],
)
def test_a_faulty_support_folder_names_the_path_and_the_fix(tmp_path, names, message):
    make(tmp_path, *names)
    with pytest.raises(InputError, match=message):
        find_classes(tmp_path)


def test_a_folder_without_images_is_an_error(tmp_path):
    with pytest.raises(InputError, match="no images in"):
        find_images([tmp_path])
