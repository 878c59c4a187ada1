import pytest
from folders import CLUTTER, make

from edgefsl.errors import InputError
from edgefsl.images.datasets import find_classes, labelled_images, loose_images
from edgefsl.images.sorting import sort_into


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
        (["a/1.jpg", ".NET/1.jpg"], "is hidden but holds images: .* rename it %2ENET"),
        (["1.jpg", "a.csv", "b.csv"], "a.csv or .*b.csv may hold the labels"),
        (["a/1.jpg", "cover.jpg", "cameras.csv"], "cover.jpg lies beside the class folders"),
        (["a/1.jpg", "%fault/a/1.jpg"], "%fault is no class: move its images"),
        (["notes.txt"], "has no classes"),
        (["training/good.1.jpg", "testing/bad.2.jpg"], "testing and training in .* may be splits or classes"),
        (["train/a/1.jpg", "test/1.jpg", "extra/1.jpg"], "may be splits or classes"),
        (["good/1.jpg", "ground_truth/1.png"], "ground_truth in .* may hold masks"),
        (["Data/Images/Normal/1.jpg", "Data/Masks/Anomaly/1.png"], "Masks in .* may hold masks"),
        (["train/a/1.jpg", "train/mask/1.png"], "rename it %6Dask, which reads as mask"),
        (["crack/1.jpg", "crack/1.png"], "1.jpg and .*1.png may be the other's mask"),
        (["crack/1.png", "crack/1_GT.png"], "may be the other's mask"),
        (["crack/1.png", "crack_mask/1.png"], "may be the other's mask"),
    ],
)
def test_a_faulty_support_folder_names_the_path_and_the_fix(tmp_path, names, message):
    make(tmp_path, *names)
    with pytest.raises(InputError, match=message):
        find_classes(tmp_path)


def test_a_class_may_be_a_number_that_starts_with_a_point(tmp_path):
    make(tmp_path, ".5mm/1.jpg", "2mm/.75.jpg", ".thumbnails/1.jpg", ".vscode/settings.json")
    assert list(find_classes(tmp_path)) == [".5mm", "2mm"]


def test_sorted_images_are_read_back_with_their_labels(tmp_path):
    labels = ["%fail", ".NET", "50%25", "a/b"]
    sort_into(tmp_path / "sorted", zip(make(tmp_path, "1.jpg") * 4, labels, strict=True))
    assert sorted(find_classes(tmp_path / "sorted")) == labels


@pytest.mark.parametrize(
    "splits",
    [
        "train valid test",
        "Training Testing",
        "TRAIN VAL",
        "seg_train/seg_train seg_test/seg_test",
        "train2017 val2017",
        "mytrain mytest",
        "trainset Validation-Data",
        "PartsTrain test_hard dev",
        "train",
    ],
)
def test_examples_come_from_the_training_split_and_measurements_from_all(tmp_path, splits):
    images = {
        label: make(tmp_path, *(f"{split}/{label}/1.jpg" for split in splits.split())) for label in "ab"
    }
    assert find_classes(tmp_path) == {label: paths[:1] for label, paths in images.items()}
    assert labelled_images(tmp_path) == {label: sorted(paths) for label, paths in images.items()}


@pytest.mark.parametrize(
    "classes",
    [
        "bad good",
        "invalid valid",
        "test_fail test_pass",
        "bus train",
        "trainers valves",
        "strainer",
    ],
)
def test_classes_that_share_subfolders_are_not_splits(tmp_path, classes):
    make(tmp_path, *(f"{label}/{camera}/1.jpg" for label in classes.split() for camera in ("cam1", "cam2")))
    assert list(find_classes(tmp_path)) == classes.split()


@pytest.mark.parametrize(
    ("names", "examples", "all_classes"),
    [
        ("train/good test/good test/crack ground_truth/crack", "good", "crack good"),
        ("train/cat train/dog test", "cat dog", "cat dog"),
        ("train/cat train/dog test/Cat", "cat dog", "cat dog"),
        ("train/cat val/dog test/fox", "cat", "cat dog fox"),
        ("train test_tube bus car", "bus car test_tube train", "bus car test_tube train"),
    ],
)
def test_splits_need_not_hold_the_same_classes(tmp_path, names, examples, all_classes):
    make(tmp_path, *(f"{name}/1.jpg" for name in names.split()))
    assert list(find_classes(tmp_path)) == examples.split()
    assert list(labelled_images(tmp_path)) == all_classes.split()


@pytest.mark.parametrize(
    ("images", "table", "given"),
    [
        ("", "mine.csv", ""),
        ("", "mine.csv", "mine.csv"),
        ("images", "labels.csv", ""),
        ("train", "train.csv", ""),
        ("train", "train/_classes.csv", ""),
    ],
)
def test_a_labels_csv_is_found(tmp_path, images, table, given):
    first, second = make(tmp_path / images, "1.jpg", "2.jpg")
    (tmp_path / table).write_text("filename,label\n1.jpg,a\n2.jpg,b\n")
    assert find_classes(tmp_path / given) == {"a": [first], "b": [second]}


def test_a_csv_beside_class_folders_does_not_relabel_them(tmp_path):
    images = make(tmp_path, "good/1.jpg")
    (tmp_path / "notes.csv").write_text("good/1.jpg,cam1")
    assert find_classes(tmp_path) == {"good": images}


def test_masks_are_settled_by_a_name_or_a_table(tmp_path):
    make(tmp_path, "%6Dask/1.jpg", "no_mask/1.jpg", "no_mask/1.heic")
    assert list(find_classes(tmp_path)) == ["mask", "no_mask"]
    photo, _, table = make(tmp_path, "mask/2.jpg", "mask/2.png", "list.csv")
    table.write_text("mask/2.jpg,mask")
    assert find_classes(table) == {"mask": [photo]}


def test_flat_splits_are_settled_by_a_table(tmp_path):
    example, _, table = make(tmp_path, "training/1.jpg", "testing/2.jpg", "labels.csv")
    table.write_text("training/1.jpg,a\ntesting/2.jpg,b")
    assert find_classes(tmp_path) == {"a": [example]}


def test_what_is_left_out_is_named(tmp_path, caplog):
    make(tmp_path, "train/good/1.png", "test/good/1.png", "ground_truth/crack/1_mask.png")
    with caplog.at_level("INFO", "edgefsl"):
        find_classes(tmp_path)
    assert "reading train, and leaving out ground_truth, test" in caplog.text


def test_only_a_folder_without_labels_has_loose_images(tmp_path):
    images = make(tmp_path, "line/1.jpg", "line/2.jpg")
    assert (loose_images(tmp_path / "line"), loose_images(tmp_path)) == (images, [])
    make(tmp_path, "line/labels.csv")
    assert loose_images(tmp_path / "line") == []
