import csv

import pytest
from folders import make
from hypothesis import example, given
from hypothesis import strategies as st

from edgefsl.errors import InputError
from edgefsl.images.labels_csv import read_entries, read_labels

words = st.text("ab1é ,;\"'-", min_size=1, max_size=8).map(str.strip).filter(bool)


@given(
    rows=st.lists(st.tuples(words.map("{}.jpg".format), words), min_size=1, max_size=5),
    above=st.sampled_from([[], [["filename", "label"]], [["My split"], [], ["Image", "Class"]]]),
    separator=st.sampled_from(",;\t"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig"]),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
)
@example(rows=[("a.jpg", ";b")], above=[], separator="\t", encoding="utf-8", ending="\n")
def test_a_split_reads_the_same_however_it_was_saved(tmp_path, rows, above, separator, encoding, ending):
    with (path := tmp_path / "split.csv").open("w", encoding=encoding, newline="") as stream:
        csv.writer(stream, delimiter=separator, lineterminator=ending).writerows([*above, *rows, ["", ""]])
    assert [(one.image, one.label) for one in read_entries(path, lambda cell: False)] == rows


def test_images_are_found_beside_the_split_or_in_their_class(tmp_path):
    (tmp_path / "b").mkdir()
    for name in ("1.jpg", "b/2.jpg", "b/3.jpg"):
        (tmp_path / name).touch()
    (split := tmp_path / "split.csv").write_text(
        ",label,filename\n0,b,b\\3.jpg\n1,a,1.jpg\n2,b,2.jpg\n3,b,2.jpg\n"
    )
    expected = {"a": [tmp_path / "1.jpg"], "b": [tmp_path / "b/2.jpg", tmp_path / "b/3.jpg"]}
    assert read_labels(split, tmp_path) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"filename,label\n", "lists no images"),
        (b"1.jpg,a\n1.jpg,b\n", "line 2: 1.jpg is listed as both a and b"),
        (b"1.jpg,glass\n1.jpg,Glass.\n", "line 2: is Glass. the class glass"),
        (b"1.jpg,a\n2.jpg,a\n", "line 2: there is no image 2.jpg"),
        (b"1.jpg,a\n1.jpg\n", "line 2: a row needs both"),
        (b"1.jpg,a\n1.jpg,a,b\n", "line 2: too many columns"),
        (b"7,a\n1,a\n", "line 1: there is no image 7"),
        (b"1,1\n", "which column names the images"),
        (b"filename,a,b\n1.jpg,1,1\n", "line 2: an image needs one class, and this has 2"),
        (b"filename,a,b\n1.jpg,0,0\n", "line 2: an image needs one class, and this has 0"),
        (b"filename,a,b\n,-,-\n1.jpg,1,0\n", "the row above line 3 must name each class once"),
        (b"filename,a,b,c\n1.jpg,0,yes,0\n", "line 2: .*nothing but 0 and 1 are a, c"),
        (b"image,label,is_valid\n1.jpg,a,True\n", "cannot tell the test rows by the column is_valid"),
        (b"image,label,split\n1.jpg,a,2\n", "write train, val or test"),
        (b"image,split\n1.jpg,train\n", "which column holds the labels"),
        (b"1.jpg,a,7\n", "which column"),
        (b"1.jpg,caf\xe9\n", "save it as CSV UTF-8"),
    ],
)
def test_a_faulty_split_names_the_cause(tmp_path, content, message):
    (tmp_path / "1.jpg").touch()
    (tmp_path / "split.csv").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_labels(tmp_path / "split.csv", tmp_path)


@pytest.mark.parametrize(
    "content",
    [
        "id,breed\n001,0\n002,1\n003,0",
        "1;0\n2;1\n3;0",
        "label,image_id\n0,001\n1,002\n0,003",
        ",id,target\n1,003,0\n2,001,0\n3,002,1",
        "path,label\nimages/001,0\nimages/002,1\nimages\\003.jpg,0",
        "filename, 0, 1\n001.jpg, 1, 0\n002.png, 0, 1\n003.jpg, 1, 0",
        "filename, 0, 1, Unlabeled\n001.jpg, 1, 0, 0\n002.png, 0, 1, 0\n003.jpg, 1, 0, 0\n004.jpg, 0, 0, 1",
        "image,note,0,1\n001,dim,TRUE,FALSE\n002,,FALSE,TRUE\n003,,TRUE,FALSE",
        "image,1,0\n001,0.0,1.0\n002,1.0,0.0\n003,0.0,1.0",
    ],
)
def test_ids_and_one_hot_columns_give_the_same_classes(tmp_path, content):
    first, second, third, _ = make(tmp_path / "images", "001.jpg", "002.png", "003.jpg", "004.jpg")
    (table := tmp_path / "labels.csv").write_text(content)
    assert read_labels(table, tmp_path) == {"0": [first, third], "1": [second]}


def test_ids_that_recur_in_every_class_are_settled_by_their_folder(tmp_path):
    first, second = make(tmp_path, "a/01.jpg", "b/01.png")
    for content in "1,a\n1,b", "a/01,a\nb/01,b":
        (table := tmp_path / "labels.csv").write_text(content)
        assert read_labels(table, tmp_path) == {"a": [first], "b": [second]}


def test_an_id_that_fits_two_images_is_settled_by_the_tables_name_or_refused(tmp_path):
    _, wanted = make(tmp_path, "test/x.jpg", "train/x.jpg")
    for name in ("train.csv", "labels.csv"):
        (tmp_path / name).write_text("x,a")
    assert read_labels(tmp_path / "train.csv", tmp_path) == {"a": [wanted]}
    with pytest.raises(InputError, match=r"x may be .*test/x.jpg or .*train/x.jpg"):
        read_labels(tmp_path / "labels.csv", tmp_path)


@pytest.mark.parametrize(
    "content",
    [
        "object,split,label,image,mask\nx,train,a,train/1.jpg,\nx,test,a,test/2.jpg,masks/2.png",
        "file,subset,kind\n1.jpg,Training,a\n2.jpg,Validation,a",
        "1.jpg,a,train\n2.jpg,a,test",
        "train/1.jpg,a\ntest/2.jpg,a",
    ],
)
def test_test_rows_are_measured_on_but_never_learnt_from(tmp_path, content):
    unseen, example = make(tmp_path, "test/2.jpg", "train/1.jpg")
    (table := tmp_path / "labels.csv").write_text(content)
    assert read_labels(table, tmp_path, only_training=True) == {"a": [example]}
    assert read_labels(table, tmp_path) == {"a": [unseen, example]}


def test_labels_that_are_named_like_splits_are_labels(tmp_path):
    tube, train = make(tmp_path, "test/1.jpg", "train/1.jpg")
    (table := tmp_path / "labels.csv").write_text("train/1.jpg,train\ntest/1.jpg,test")
    assert read_labels(table, tmp_path, only_training=True) == {"test": [tube], "train": [train]}


@pytest.mark.parametrize("place", ["candle", "tables"])
def test_paths_may_start_a_folder_up(tmp_path, place):
    image, table = make(tmp_path, "candle/Images/1.jpg", f"{place}/list.csv")
    table.write_text("image,label\ncandle/Images/1.jpg,a")
    assert read_labels(table, table.parent) == {"a": [image]}
