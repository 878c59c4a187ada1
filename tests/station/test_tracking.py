"""The tracker's rules, on scripted boxes. test_tracking_footage.py has real frames."""

from dataclasses import dataclass, replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgefsl import Prediction
from edgefsl.images import DecodedImage, Region
from edgefsl.inference.scene import Scene
from edgefsl.locating.areas import label_areas
from edgefsl.locating.crop import Crop
from edgefsl.station.tracking import Event, Gap, Tracker
from edgefsl.video.frames import ArrayFrame

WIDTH, HEIGHT, RATE = 200, 120, 30
GOOD, BAD = 1, 2


@dataclass
class Script:
    """Stands for a Fitted. A frame holds 1 for a good part and 2 for a bad one; a crop of both passes."""

    finds: bool = True
    expect: int | None = None
    predicted: int = 0

    @property
    def support(self):
        return SimpleNamespace(settings=self)

    def locate(self, pixels):
        area, (labels, count), crops = (
            Crop.whole(DecodedImage.of(pixels)),
            label_areas(pixels[..., 0] > 0),
            [],
        )
        for label in range(1, count + 1):
            rows, columns = np.nonzero(labels == label)
            region = Region(columns.min(), rows.min(), np.ptp(columns) + 1, np.ptp(rows) + 1)
            cut_off = 0 in region[:2] or columns.max() == WIDTH - 1 or rows.max() == HEIGHT - 1
            crops.append(replace(area, region=region, cut_off=cut_off))
        return Scene("frame", pixels, area, tuple(crops), None)

    def predict(self, scenes, **options):
        [scene], self.predicted = scenes, self.predicted + 1
        objects = tuple(
            answer("good" if (crop.decoded.pixels == GOOD).any() else "bad", region=crop.region)
            for crop in scene.crops
        )
        whole = answer("good" if len(objects) == self.expect else "bad")
        return [replace(whole, objects=objects, count=len(objects))]


def answer(label, **fields):
    return Prediction("frame", label, "ok", verdict="pass" if label == "good" else "fail", **fields)


def frame_of(number, parts=()):
    pixels = np.zeros((HEIGHT, WIDTH, 1), np.uint8)
    for kind, x, y, width, height in parts:
        pixels[max(round(y), 0) : max(round(y + height), 0), max(round(x), 0) : max(round(x + width), 0)] = (
            kind
        )
    return ArrayFrame(number=number, position=number / RATE, pixels=pixels)


def play(parts_at, numbers, script=None, tracker=None, finish=True):
    script, tracker, events = script or Script(), tracker or Tracker(), []
    for frame in (frame_of(number, parts_at(number)) for number in numbers):
        if tracker.wants(frame):
            events += tracker.update(script, frame, script.locate(frame.pixels))
    return events + (tracker.finish() if finish else [])


def belt(kinds, side=40, gap=6, speed=5):
    return lambda number: [
        (kind, speed * number - side - index * (side + gap), 40, side, 40) for index, kind in enumerate(kinds)
    ]


def verdicts(events):
    return [event.prediction.verdict for event in events if isinstance(event, Event)]


@given(
    st.lists(st.sampled_from([GOOD, BAD]), min_size=1, max_size=6),
    st.integers(20, 90),
    st.integers(3, 60),
    st.floats(0.05, 0.4),
    st.booleans(),
)
def test_each_part_of_a_belt_gives_one_event_and_is_labelled_once(kinds, side, gap, pace, backwards):
    forwards, script = belt(kinds, side, gap, pace * side), Script()

    def parts(number):
        return [(k, WIDTH - x - w if backwards else x, y, w, h) for k, x, y, w, h in forwards(number)]

    events = play(parts, range(round((WIDTH + len(kinds) * (side + gap) + side) / (pace * side)) + 9), script)
    assert verdicts(events) == ["pass" if kind == GOOD else "fail" for kind in kinds]
    assert len(events) == script.predicted == len(kinds)
    assert all(abs(event.prediction.region.width - side) <= 1 for event in events)


def test_a_thin_part_is_followed_though_it_clears_its_own_box():
    assert verdicts(play(lambda number: [(BAD, 17 * number - 8, 20, 8, 80)], range(20))) == ["fail"]


def test_parts_that_touch_as_they_pass_each_other_keep_their_own_answers():
    events = play(lambda n: [(GOOD, 3 * n - 30, 30, 30, 30), (BAD, WIDTH - 3 * n, 58, 30, 30)], range(90))
    assert sorted(verdicts(events)) == ["fail", "pass"]


def test_parts_that_enter_touching_and_then_part_give_an_event_each():
    def parts(number):
        return [(GOOD, 3 * number - 30 + max(number - 30, 0), 40, 30, 30), (BAD, 3 * number - 60, 40, 30, 30)]

    assert verdicts(play(parts, range(100))) == ["pass", "fail"]


def test_parts_that_are_apart_only_as_they_enter_do_not_pass():
    def parts(number):
        return [(GOOD, 3 * number - 40, min(16 + number, 28), 40, 30), (BAD, 3 * number - 40, 58, 40, 30)]

    assert verdicts(play(parts, range(90))) == ["fault"]


def test_a_part_that_joins_another_unseen_is_in_the_view_that_is_judged():
    [event] = play(
        lambda n: [(GOOD, 3 * n - 30, 30, 30, 30), (BAD, 3 * n - 30, 60, 30, 30)][: 1 + (n > 50)], range(90)
    )
    assert event.prediction.region.height == 60


def test_a_part_that_stops_gives_its_event_at_rest_and_no_other():
    def parts(number):
        return [(GOOD, 4 * (min(number, 30) + max(number - 300, 0)) - 40, 40, 40, 40)]

    tracker = Tracker()
    assert verdicts(play(parts, range(80), tracker=tracker, finish=False)) == ["pass"]
    assert play(parts, range(80, 300), tracker=tracker, finish=False) == []
    assert tracker.blindness is None
    assert play(parts, range(300, 350), tracker=tracker) == []


def test_a_bad_part_in_the_place_of_a_good_one_gives_its_own_event():
    assert verdicts(play(lambda n: [(GOOD if n < 60 else BAD, 80, 40, 40, 40)], range(90))) == [
        "pass",
        "fail",
    ]


def test_parts_that_take_turns_in_one_place_with_no_gap_are_told_apart():
    events = play(lambda number: [((GOOD, BAD, GOOD)[number // 10], 80, 40, 40, 40)], range(30))
    assert verdicts(events) == ["pass", "fail", "pass"]


def test_a_frame_that_is_known_to_be_unchanged_is_no_gap():
    script, tracker = Script(), Tracker()
    for frame in (replace(frame_of(number), scene_number=1) for number in (0, 90)):
        assert tracker.update(script, frame, script.locate(frame.pixels)) == []


def test_at_the_end_a_whole_part_is_judged_and_a_half_of_one_is_a_fault():
    whole, half = play(belt([GOOD, GOOD], gap=60), range(25))
    assert verdicts([whole, half]) == ["pass", "fault"]
    assert half.prediction.reason == "it was never wholly in view"


@pytest.mark.parametrize(
    ("size", "verdict"), [((40, 200), "pass"), ((WIDTH, HEIGHT), "pass"), ((2 * WIDTH, 40), "fault")]
)
def test_a_part_may_overhang_to_the_side_or_fill_the_view_but_not_be_much_longer(size, verdict):
    assert verdicts(play(lambda number: [(GOOD, 13 * number - size[0], 0, *size)], range(55))) == [verdict]


@pytest.mark.parametrize(("part", "frames"), [((GOOD, 80, 40, 30, 30), 1), ((GOOD, 0, 40, 8, 30), 6)])
def test_a_flicker_or_a_sliver_at_the_edge_is_no_object(part, frames):
    assert play(lambda number: [part] * (5 <= number < 5 + frames), range(20)) == []


def test_a_part_that_is_lost_or_in_pieces_for_a_frame_is_still_one():
    def parts(number):
        crack = [(0, 8 * number - 20, 0, 2, HEIGHT)] * (number == 18)
        return [(GOOD, 8 * number - 40, 40, 40, 40)] * (number != 12) + crack

    assert verdicts(play(parts, range(40))) == ["pass"]


def test_slow_parts_let_frames_be_skipped_which_are_no_gaps():
    script, tracker, looks = Script(), Tracker(), 0
    for frame in (frame_of(number, belt([GOOD], speed=1)(number)) for number in range(260)):
        if tracker.wants(frame):
            looks += 1
            assert Gap not in map(type, tracker.update(script, frame, script.locate(frame.pixels)))
    assert looks < 130


@pytest.mark.parametrize("finds", [True, False])
def test_each_long_gap_gives_one_notice_and_blindness_that_clears(finds):
    script, tracker = Script(finds), Tracker()
    events = play(belt([]), [0, 1, 3, 4, 30, 31, 60], script, tracker, finish=False)
    assert [(one.start.number, one.end.number) for one in events if isinstance(one, Gap)] == [
        (4, 30),
        (31, 60),
    ]
    assert "dropped" in tracker.blindness
    play(belt([]), range(61, 100), script, tracker, finish=False)
    assert tracker.blindness is None


@pytest.mark.parametrize("step", range(2, 16))
def test_dropped_frames_lose_no_part_without_a_gap(step):
    events = play(belt([GOOD, BAD] * 4, gap=150, speed=20), range(0, 100, step))
    assert verdicts(events) == ["pass", "fail"] * 4 or Gap in map(type, events)
    assert step > 2 or Gap not in map(type, events)


def test_an_interval_that_was_asked_for_is_no_gap():
    assert Gap not in map(type, play(belt([]), range(0, 300, 60), Script(finds=False), Tracker(interval=2)))


def test_a_scene_that_never_looks_empty_is_blind_until_it_does():
    tracker = Tracker()
    play(lambda number: [(BAD, 0, 0, WIDTH, HEIGHT)], range(200), tracker=tracker, finish=False)
    assert "never looks empty" in tracker.blindness
    play(belt([]), range(200, 210), tracker=tracker, finish=False)
    assert tracker.blindness is None


def test_a_steady_flow_of_parts_is_not_blindness():
    tracker = Tracker()
    play(belt([GOOD] * 40), range(300), tracker=tracker, finish=False)
    assert tracker.blindness is None


def test_a_wrong_count_gives_an_event_of_its_own():
    parts = [(GOOD, 20, 40, 30, 30), (GOOD, 120, 40, 30, 30)]
    events = play(lambda number: parts[: 2 - (number > 50)], range(80), Script(expect=2))
    counts = [
        (event.prediction.count, event.prediction.verdict) for event in events if event.prediction.count
    ]
    assert counts == [(2, "pass"), (1, "fail")]


def changes(answers):
    script, tracker = Script(finds=False), Tracker()
    return [
        (event.prediction.name, event.prediction.label, event.start.number, event.frame.number)
        for number, prediction in enumerate(answers)
        for event in tracker.update(script, frame_of(number), None, prediction)
    ]


def test_without_finding_an_event_is_a_label_that_has_held():
    labels = ["good"] * 6 + ["bad"] * 4 + ["good"] * 6 + ["bad"] * 6
    assert changes(map(answer, labels)) == [(None, "good", 0, 4), (None, "bad", 16, 20)]


def test_a_pass_does_not_stand_while_the_answer_wavers_between_defects():
    assert [label for _, label, _, _ in changes(map(answer, ["good"] * 6 + ["bent", "torn"] * 9))] == [
        "good",
        "bent",
    ]


def test_each_region_settles_on_its_own():
    def tray(left):
        return answer(left, objects=(answer(left, name="left"), answer("good", name="right")))

    events = changes(map(tray, ["good"] * 6 + ["bad"] * 6))
    assert events == [("left", "good", 0, 4), ("right", "good", 0, 4), ("left", "bad", 6, 10)]
