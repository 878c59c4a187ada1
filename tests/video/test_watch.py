import json
import re
import shutil
import signal
import subprocess
import sys
from datetime import datetime

import numpy as np
import pytest

from edgefsl.support.storage import read_support


def test_every_frame_of_a_video_is_judged_alone(run_cli, saved, classifier, video, queries, tmp_path):
    result = run_cli("watch", "--support", saved, "--source", video, "--save", "metal", cwd=tmp_path)
    lines = [json.loads(line) for line in result.stdout.splitlines()]
    assert [line["frame"] for line in lines] == list(range(24))
    capture = pytest.importorskip("cv2").VideoCapture(str(video))
    alone = [classifier.predict(capture.read()[1][..., ::-1])[0].confidence for _ in lines]
    assert [line["confidence"] for line in lines] == pytest.approx(alone, abs=0.02)
    assert sum(queries[line["frame"] // 2].name.startswith(line["label"]) for line in lines) >= 16
    assert all(line["latency_ms"] > 0 and datetime.fromisoformat(line["captured"]).tzinfo for line in lines)
    assert re.search(r"24 frames, 0 dropped; latency p50 [\d.]+ ms, p99 [\d.]+ ms", result.stderr)
    kept = [tmp_path / line["saved"] for line in lines if line["label"] == "metal"]
    assert kept == sorted((tmp_path / "frames").glob("*/*"))
    assert classifier.predict(kept[0])[0].label == "metal"


def test_a_nearly_black_frame_is_judged_like_any_other(run_cli, saved, tmp_path):
    cv2 = pytest.importorskip("cv2")
    writer = cv2.VideoWriter(
        str(path := tmp_path / "night.avi"), cv2.VideoWriter.fourcc(*"FFV1"), 4, (64, 48)
    )
    writer.write(np.ones((48, 64, 3), np.uint8))
    writer.release()
    assert cv2.VideoCapture(str(path)).read()[1].max() == 1
    assert json.loads(run_cli("watch", "--support", saved, "--source", path).stdout)["status"] == "ok"


def test_a_damaged_frame_is_passed_over_and_reported(run_cli, saved, video, tmp_path):
    content = bytearray(video.read_bytes())
    starts = [match.start() for match in re.finditer(b"\xff\xd8\xff", content)]
    content[starts[5] : starts[6] - 10] = bytes(starts[6] - 10 - starts[5])
    (damaged := tmp_path / "damaged.avi").write_bytes(content)
    result = run_cli("watch", "--support", saved, "--source", damaged, status=1)
    assert [json.loads(line)["frame"] for line in result.stdout.splitlines()] == [*range(5), *range(6, 24)]
    assert "1 of its frames cannot be decoded" in result.stderr


def test_examples_are_enrolled_from_a_video(run_cli, saved, classifier, video, tmp_path):
    file = shutil.copy(saved, tmp_path)
    run_cli("enroll", "--output", file, "--add", "box", "--source", video, "--frames", 2, "--interval", 0.5)
    images = [np.asarray(example.decoded().pixels) for example in read_support(file).of_class("box")]
    assert [prediction.label for prediction in classifier.predict(images)] == ["cardboard"] * 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--source", "gone.mp4"], "cannot open gone.mp4"),
        (["--source", __file__], "is not a video"),
        (["--source", "gone.mp4", "--save", "wood"], "no class named wood"),
    ],
)
def test_a_bad_source_or_label_is_named(run_cli, saved, video, arguments, message):
    assert message in run_cli("watch", "--support", saved, *arguments, status=1).stderr


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_with_the_summary(saved, video, tmp_path, stop):
    cv2 = pytest.importorskip("cv2")
    frame = cv2.VideoCapture(str(video)).read()[1][:32, :32].copy()
    writer = cv2.VideoWriter(
        str(long := tmp_path / "long.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 30, (32, 32)
    )
    for _ in range(3000):  # more lines than a pipe holds, so it cannot finish first
        writer.write(frame)
    writer.release()
    command = [sys.executable, "-m", "edgefsl", "watch", "--support", saved, "--source", long]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        process.stdout.readline()
        process.send_signal(stop)
        assert "p99" in process.communicate()[1].splitlines()[-1]
    assert process.returncode == 0
