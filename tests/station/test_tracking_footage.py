"""From real frames to events, through the finder and the tracker."""

import numpy as np
import pytest

from benchmarks.belts import Belt
from benchmarks.tracked import events_of
from edgefsl import Classifier
from edgefsl.video.feeds import Feed
from edgefsl.video.frames import ArrayFrame
from edgefsl.video.sources import VideoSource


def frames_of(path):
    return Feed(VideoSource(str(path))).frames()


def test_each_car_gives_one_event_on_a_whole_view(examples, encoder):
    classifier = Classifier.from_folder(examples / "cars" / "support", encoder, idle="empty")
    events = list(events_of(classifier.prepare(), frames_of(examples / "cars" / "road.mp4")))
    assert [event.prediction.status for event in events] == ["ok"] * 4
    assert [event.prediction.label for event in events[:3]] == ["white", "blue", "red"]
    for _, y, width, height in (event.prediction.region for event in events):
        assert 120 < width < 190
        assert 0 < y < y + 230 < y + height < 360


def test_a_bolt_on_a_stained_belt_gives_one_event(examples, encoder, shared_data):
    frames = list(frames_of(shared_data / "video" / "bolt.mp4"))
    classifier = Classifier.from_folder(examples / "support", encoder, idle="empty")
    classifier.add("empty", frames[0].content())
    [event] = events_of(classifier.prepare(), frames)
    assert event.start.number <= 2
    assert event.end.number >= 20


@pytest.mark.parametrize(
    "belt",
    [Belt((512, 288), (170, 170), crossing=24, gap=-16), Belt((256, 256), (256, 256))],
    ids=["close", "fills"],
)
def test_parts_on_a_belt_keep_their_own_labels_when_the_light_changes(belt, examples, encoder):
    classes = sorted((examples / "support").iterdir())
    classifier = Classifier.from_folder(examples / "support", encoder, idle="empty")
    classifier.add("empty", belt.empty())
    pixels = belt.frames(min(folder.iterdir()) for folder in classes)
    frames = (
        ArrayFrame(number=number, position=number / 30, pixels=(one * 0.7 ** (number > 25)).astype(np.uint8))
        for number, one in enumerate(pixels)
    )
    labels = [event.prediction.label for event in events_of(classifier.prepare(), frames)]
    assert labels == [folder.name for folder in classes]
