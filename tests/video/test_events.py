import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgefsl import Prediction
from edgefsl.video.events import LabelTracker, VisitTracker
from edgefsl.video.frames import ArrayFrame


def track(tracker, labels):
    """Events for a frame a letter. A dot is idle, a question mark unknown, and a space a dropped frame."""
    events = []
    for number, label in enumerate(labels):
        if label != " ":
            frame = ArrayFrame(number=number, pixels=np.zeros((1, 1, 3), np.uint8))
            prediction = Prediction("", None if label == "?" else label, "ok", 1.0, 0.5)
            events.append(tracker.update(frame, prediction))
    events.append(tracker.finish())
    return [(event.prediction.label, event.start.number, event.end.number) for event in events if event]


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ("..........", []),
        ("...aaa...bbb...", [("a", 3, 5), ("b", 9, 11)]),
        ("...a.aaa..a...", [("a", 3, 10)]),
        ("....a....", []),
        (".   a   .", [("a", 4, 4)]),
        ("aaa...???", [("a", 0, 2), (None, 6, 8)]),
    ],
)
def test_each_visit_gives_one_event(labels, expected):
    assert track(VisitTracker("."), labels) == expected


@given(st.lists(st.tuples(st.integers(2, 200), st.integers(3, 12))))
def test_visits_of_any_length_are_all_counted(visits):
    labels = "".join("a" * length + "." * gap for length, gap in visits)
    assert [end - start + 1 for _, start, end in track(VisitTracker("."), labels)] == [n for n, _ in visits]


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ("aaaaabbaaaaaabababbbbbb", ["a", "b"]),
        ("aaaaa?????aaaaa", ["a", None, "a"]),
        ("a     a     b     a     b     b", ["a", "b"]),
        ("abababab", []),
    ],
)
def test_without_an_idle_class_a_change_of_label_must_settle(labels, expected):
    assert [label for label, _, _ in track(LabelTracker(), labels)] == expected
