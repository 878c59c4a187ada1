import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgefsl.errors import InputError
from edgefsl.images.datasets import labelled_images, read_split

words = st.text("ab1é ,;\"'-", min_size=1, max_size=8).map(str.strip).filter(bool)


@given(
    rows=st.lists(st.tuples(words.map("{}.jpg".format), words), min_size=1, max_size=5),
    above=st.sampled_from([[], [["filename", "label"]], [["My split"], [], ["Image", "Class"]]]),
    separator=st.sampled_from(",;\t"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig"]),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_a_split_reads_the_same_however_it_was_saved(tmp_path, rows, above, separator, encoding, ending):
    with (path := tmp_path / "split.csv").open("w", encoding=encoding, newline="") as stream:
        csv.writer(stream, delimiter=separator, lineterminator=ending).writerows([*above, *rows, ["", ""]])
    assert [(name, label) for _, name, label in read_split(path)] == rows


def test_images_are_found_beside_the_split_or_in_their_class(tmp_path):
    (tmp_path / "b").mkdir()
    for name in ("1.jpg", "b/2.jpg", "b/3.jpg"):
        (tmp_path / name).touch()
    (split := tmp_path / "split.csv").write_text(
        ",label,filename\n0,b,b\\3.jpg\n1,a,1.jpg\n2,b,2.jpg\n3,b,2.jpg\n"
    )
    expected = {"a": [tmp_path / "1.jpg"], "b": [tmp_path / "b/2.jpg", tmp_path / "b/3.jpg"]}
    assert labelled_images(tmp_path, split) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"filename,label\n", "lists no images"),
        (b"1.jpg,a\n1.jpg,b\n", "line 2: 1.jpg is listed as both a and b"),
        (b"1.jpg,glass\n1.jpg,Glass.\n", "line 2: is Glass. the class glass"),
        (b"1.jpg,a\n2.jpg,a\n", "line 2: found neither"),
        (b"1.jpg,a\n1.jpg\n", "line 2: a row needs both"),
        (b"1.jpg,a\n1.jpg,a,b\n", "line 2: too many columns"),
        (b"1.jpg,a,7\n", "which column"),
        (b"1.jpg,caf\xe9\n", "save it as CSV UTF-8"),
    ],
)
def test_a_faulty_split_names_the_cause(tmp_path, content, message):
    (tmp_path / "1.jpg").touch()
    (tmp_path / "split.csv").write_bytes(content)
    with pytest.raises(InputError, match=message):
        labelled_images(tmp_path, tmp_path / "split.csv")
