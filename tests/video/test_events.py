import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgefsl import Prediction
from edgefsl.video.events import LabelTracker, VisitTracker
from edgefsl.video.frames import ArrayFrame


def events_of(tracker, labels):
    """A frame a letter: . is idle, : barely idle, ? unknown, a space dropped, and = unchanged."""
    events = []
    for number, letter in enumerate(labels):
        if letter not in " =":
            prediction = Prediction(
                "", {"?": None, ":": "."}.get(letter, letter), "ok", 1 - 0.4 * (letter == ":")
            )
        if letter != " ":
            frame = ArrayFrame(number=number, pixels=np.zeros((1, 1, 3), np.uint8))
            events.append(tracker.update(frame, prediction, moved=letter != "="))
    return list(filter(None, [*events, tracker.finish()]))


def track(tracker, labels):
    return [
        (event.prediction.label, event.start.number, event.end.number) for event in events_of(tracker, labels)
    ]


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ("..........", []),
        ("...aaa...bbb...", [("a", 3, 5), ("b", 9, 11)]),
        ("...a.aaa..a...", [("a", 3, 10)]),
        ("....a....", []),
        (".a:::::aaa::::::::bb", [("a", 1, 9), ("b", 18, 19)]),
        (".   a   .", [("a", 4, 4)]),
        ("aaa...???", [("a", 0, 2), (None, 6, 8)]),
    ],
)
def test_each_visit_gives_one_event(labels, expected):
    assert track(VisitTracker("."), labels) == expected


@pytest.mark.parametrize(
    "labels",
    [
        ".xxxxxxaxxxxxx...",  # only the middle frame shows the whole part
        ".xxxxxa=========xxxxxxxx...",  # a hand puts it down faster than it takes it away
        ".xx" + "=" * 500 + "xxxxaxxxxxx...",  # the belt halts while it is entering
    ],
)
def test_frames_in_which_a_part_enters_or_leaves_do_not_decide(labels):
    assert [event.prediction.label for event in events_of(VisitTracker("."), labels)] == ["a"]


@pytest.mark.parametrize(("beside", "best"), [(0.8, 7), (1.2, 6)])
def test_a_part_passes_inspection_only_in_a_frame_beside_the_middle(beside, best):
    tracker = VisitTracker(".")
    for number, anomaly in enumerate([0.1, 9, 9, 9, 9, 1.5, 2, beside, 0.2, 9, 9, 9, 9]):
        frame = ArrayFrame(number=number, pixels=np.zeros((1, 1, 3), np.uint8))
        tracker.update(frame, Prediction("", "a", "ok", anomaly=anomaly))
    assert tracker.finish().frame.number == best


@given(st.integers(2, 3000))
def test_the_best_frame_is_near_the_middle_of_a_visit_of_any_length(length):
    [event] = events_of(VisitTracker("."), "a" * length)
    assert abs(event.frame.number - (length - 1) / 2) <= max(0.5, length / 30)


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
