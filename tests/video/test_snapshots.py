import numpy as np
from clips import difference, write_clip
from PIL import Image

from edgefsl import Classifier
from edgefsl.video.snapshots import snapshots
from edgefsl.video.sources import VideoSource


def test_each_snapshot_is_a_different_view(classifier, scenes, tmp_path, caplog):
    random = np.random.default_rng(0)
    shown = [scenes[index] for index in (0, 0, 0, 4, 4, 0, 8, 8)]
    frames = [(scene + random.normal(0, 2, scene.shape)).clip(0, 255).astype(np.uint8) for scene in shown]
    source = VideoSource(str(write_clip(tmp_path / "clip.mp4", frames, rate=1)))
    taken = list(snapshots(source, 5, 1.0, classifier))
    assert [image.name.split()[1] for image in taken] == ["0", "3", "6"]
    assert difference(taken[1].content, scenes[4]) < 6
    assert "Took 3 of 5 frames" in caplog.text


def test_raw_h264_is_sampled_by_its_frame_rate(classifier, scenes, tmp_path):
    source = VideoSource(str(write_clip(tmp_path / "raw.h264", scenes, rate=2)))
    assert [image.name.split()[1] for image in snapshots(source, 5, 1.0, classifier)] == list("02468")


def test_a_camera_that_shows_nothing_new_is_not_waited_for_for_ever(
    classifier, scenes, tmp_path, monkeypatch
):
    monkeypatch.setattr("edgefsl.video.snapshots.PATIENCE_SECONDS", 0.1)
    source = VideoSource(str(write_clip(tmp_path / "still.mp4", scenes[:1] * 25)), repeat=True)
    assert len(list(snapshots(source, 5, 0.0, classifier))) == 1


def test_a_folder_of_images_is_not_followed(classifier, examples):
    assert len(list(snapshots(VideoSource(str(examples / "query")), 20, 1.0, classifier))) == 12


def test_with_finding_only_frames_of_one_whole_object_are_taken(encoder, photo, tmp_path):
    def view(*lefts):
        image = Image.new("RGB", (448, 240), (70, 70, 70))
        for left in lefts:
            image.paste(photo.resize((120, 90)), (left, 70))
        return np.asarray(image)

    classifier = Classifier(encoder, idle="empty")
    classifier.add("empty", view())
    source = VideoSource(
        str(write_clip(tmp_path / "belt.mp4", [view(), view(-60), view(40, 280), view(160)]))
    )
    assert [image.name.split()[1] for image in snapshots(source, 5, 0.0, classifier, "box")] == ["3"]
