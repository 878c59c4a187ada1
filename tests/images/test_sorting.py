import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from edgefsl.images.discover import is_clutter
from edgefsl.images.sorting import UNKNOWN_FOLDER, folder_label, label_folder, sort_into


@given(st.text("%./\\\0:25FEé a", min_size=1, max_size=6))
@example("%unknown")
@example("__MACOSX")
@example("..")
def test_a_label_gets_a_visible_folder_of_its_own_and_is_read_back(label):
    name = label_folder(label)
    assert folder_label(name) == label
    assert not (set(name) & set("/\\\0:") or is_clutter(name) or name == UNKNOWN_FOLDER)


@pytest.mark.parametrize("label", ["glass", "50% full", ".5mm", "café"])
def test_an_ordinary_label_is_its_own_folder(label):
    assert label_folder(label) == label


def test_sorting_overwrites_nothing_and_a_second_run_adds_nothing(tmp_path):
    for name in ("one/a.jpg", "two/a.jpg", "two/b.jpg", "sorted/glass/a.jpg"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(name)
    (tmp_path / "sorted/glass/a-2.jpg").symlink_to("nothing")
    labelled = [
        (tmp_path / "one/a.jpg", "glass"),
        (tmp_path / "two/a.jpg", "glass"),
        (tmp_path / "two/b.jpg", None),
    ]
    folder = tmp_path / "sorted"
    assert sort_into(folder, labelled) == sort_into(folder, labelled)
    assert {
        str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()
    } == {
        "glass/a.jpg": "sorted/glass/a.jpg",
        "glass/a-3.jpg": "one/a.jpg",
        "glass/a-4.jpg": "two/a.jpg",
        "%unknown/b.jpg": "two/b.jpg",
    }


def test_a_file_in_a_folders_place_is_an_error(tmp_path):
    (image := tmp_path / "glass").touch()
    with pytest.raises(FileExistsError):
        sort_into(tmp_path, [(image, "glass")])
