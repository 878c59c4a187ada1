import os

import pytest
from folders import CLUTTER, make

from edgefsl.errors import InputError
from edgefsl.images.discover import find_images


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


def test_a_folder_without_images_is_an_error(tmp_path):
    with pytest.raises(InputError, match="no images in"):
        find_images([tmp_path])
