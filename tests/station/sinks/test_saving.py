import numpy as np
from PIL import Image

from edgefsl.video.frames import ArrayFrame, Still
from edgefsl.video.saving import save_frame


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
