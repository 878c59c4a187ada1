import threading

import numpy as np
import pytest
from PIL import Image
from stations import Collector

from edgefsl import Prediction
from edgefsl.station.results import Result
from edgefsl.station.sinks.saving import Saving, save_frame
from edgefsl.video.frames import ArrayFrame, Still


def test_saved_frames_stay_in_their_folder_and_apart(tmp_path):
    labels = ["..", "../up", "%unknown", "unknown", None]
    frame = ArrayFrame(number=0, pixels=np.zeros((2, 2, 3), np.uint8))
    paths = [save_frame(tmp_path / "frames", frame, label) for label in labels]
    assert len(set(paths)) == len(labels)
    assert {path.resolve().parent.parent for path in paths} == {tmp_path / "frames"}


def test_an_image_file_and_a_thermal_frame_are_saved_without_loss(queries, tmp_path):
    assert save_frame(tmp_path, Still(number=0, file=queries[0]), "a").read_bytes() == queries[0].read_bytes()
    kelvins = np.arange(30_000, 30_064, dtype=np.uint16).reshape(8, 8)
    with Image.open(save_frame(tmp_path, ArrayFrame(number=0, pixels=kelvins), "a")) as image:
        assert np.array_equal(image, kelvins)


def test_images_that_arrive_under_one_name_are_all_kept(tmp_path):
    stills = [Still(number=0, file=tmp_path / "latest.jpg", data=data) for data in (b"one", b"two")]
    paths = [save_frame(tmp_path, still, "a") for still in stills]
    assert [path.read_bytes() for path in paths] == [b"one", b"two"]


def part(label):
    frame = ArrayFrame(number=0, pixels=np.zeros((2, 2, 3), np.uint8))
    prediction = Prediction("", label, "ok")
    return Result(type="part", prediction=prediction, source="0", frame=frame, digest="", support=None)


def test_a_slow_disk_holds_up_no_frame_and_the_lines_keep_their_order(tmp_path, monkeypatch):
    release, after = threading.Event(), Collector()
    monkeypatch.setattr("os.fsync", lambda _: release.wait())
    saving = Saving(tmp_path, lambda prediction: prediction.label == "bad", [after])
    for label in ("bad", "good"):
        saving.send(part(label))
    assert not after
    release.set()
    saving.close()
    assert [result.saved for result in after] == [*map(str, tmp_path.glob("bad/*")), None]


def test_a_frame_that_cannot_be_saved_is_an_error_but_still_a_result(tmp_path):
    (tmp_path / "bad").touch()
    saving = Saving(tmp_path, bool, [after := Collector()])
    with pytest.raises(OSError, match="bad"):
        saving.send(part("bad"))
        saving.close()
    assert [result.saved for result in after] == [None]
