import json
import re
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from datetime import datetime
from http.server import BaseHTTPRequestHandler

import numpy as np
import pytest
from clips import av, slideshow, write_clip
from hypothesis import given
from hypothesis import strategies as st
from parts import plate, scratched, write_folder
from PIL import Image
from receivers import Mosquitto, serving, wait_until

from edgefsl import Classifier
from edgefsl.cli.watch import Latencies


@pytest.fixture(scope="module")
def video(queries, tmp_path_factory):
    return slideshow(tmp_path_factory.mktemp("video") / "belt.avi", queries)


@pytest.fixture(scope="module")
def belt(examples, encoder, tmp_path_factory):
    """A clip of six parts, eight empty frames apart; its classifier file; and the labels of the parts."""
    folder, random = tmp_path_factory.mktemp("belt"), np.random.default_rng(0)

    def view(part=None, left=0):
        image = Image.fromarray(random.normal(70, 2, (240, 448, 3)).astype(np.uint8))
        if part:
            image.paste(Image.open(part).resize((192, 144)), (left, 48))
        return np.asarray(image)

    classifier = Classifier.from_folder(examples / "support", encoder)
    labels = ["metal", "metal", "glass", "glass", "paper", "paper"]
    classifier.add("empty", [view(), view()])
    classifier.save(folder / "belt.fsl")
    frames = [view() for _ in range(20)]
    for index, label in enumerate(labels):
        part = sorted((examples / "support" / label).iterdir())[index % 2]
        frames += [view(part, left) for left in range(-160, 448, 32)] + [view() for _ in range(8)]
    return write_clip(folder / "belt.mp4", frames), folder / "belt.fsl", labels


def lines_of(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


@contextmanager
def watching(*arguments):
    command = [sys.executable, "-m", "edgefsl", "watch", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def test_every_frame_of_a_video_is_predicted_alone(run_cli, saved, classifier, video, queries, tmp_path):
    result = run_cli("watch", "--support", saved, "--source", video, "--save", "metal", cwd=tmp_path)
    lines = lines_of(result)
    assert [(line["frame"], line["position"]) for line in lines] == [(n, n / 4) for n in range(24)]
    with av.open(video) as container:
        alone = [classifier.predict(frame.to_image())[0].confidence for frame in container.decode(video=0)]
    assert [line["confidence"] for line in lines] == pytest.approx(alone, abs=0.02)
    assert sum(queries[line["frame"] // 2].name.startswith(line["label"]) for line in lines) >= 16
    assert all(line["latency_ms"] > 0 and datetime.fromisoformat(line["captured"]).tzinfo for line in lines)
    assert re.search(r"24 frames, 0 dropped; latency p50 [\d.]+ ms, p99 [\d.]+ ms", result.stderr)
    kept = [tmp_path / line["saved"] for line in lines if line["label"] == "metal"]
    assert kept == sorted((tmp_path / "frames").glob("*/*"))
    assert classifier.predict(kept[0])[0].label == "metal"


def test_each_part_gives_one_event_which_is_saved_and_delivered(run_cli, belt, tmp_path):
    clip, file, labels = belt
    posted = []

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            posted.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

    with Mosquitto(tmp_path) as broker, serving(Hook) as host:
        mqtt = f"mqtts://station:s3cr%2Ft@127.0.0.1:{broker.tls_port}/belt?cafile={broker.cert}"
        options = [
            "--events",
            "--idle",
            "empty",
            "--save",
            "metal",
            "--mqtt",
            mqtt,
            "--webhook",
            f"http://{host}/s3cr",
            "--data-dir",
            tmp_path / "events",
        ]
        result = run_cli("watch", "--support", file, "--source", clip, *options, cwd=tmp_path)
        events = lines_of(result)
        assert [event["label"] for event in events] == labels
        wait_until(lambda: len(broker.received["belt"]) == len(posted))
        assert broker.received["belt"] == posted
    assert [event for event in posted if event["type"] == "part"] == events
    for index, event in enumerate(events):
        assert event["start"]["frame"] < event["frame"] < event["end"]["frame"]
        assert abs(event["frame"] - (29 + 27 * index)) <= 4  # the frames in which the part is whole
    assert sorted((tmp_path / "frames").glob("*/*")) == [tmp_path / event["saved"] for event in events[:2]]
    assert result.stderr.count(f"{len(posted)} events sent") == 2
    assert "s3cr" not in result.stderr


def test_a_changed_classifier_is_taken_up_and_a_bad_one_leaves_it_not_ready(
    saved, encoder, examples, tmp_path
):
    file, folder = shutil.copy(saved, tmp_path / "parts.fsl"), tmp_path / "incoming"
    folder.mkdir()
    with watching("--support", file, "--source", folder, "--events") as process:

        def label_of_a_can(name):
            shutil.copy(min((examples / "support" / "metal").iterdir()), folder / name)
            return json.loads(process.stdout.readline())["label"]

        assert label_of_a_can("1.jpg") == "metal"
        file.write_bytes(saved.read_bytes()[:5000])
        readiness = json.loads(process.stdout.readline())
        assert (readiness["type"], readiness["ready"]) == ("readiness", False)
        changed = Classifier.load(saved, encoder)
        changed.remove("metal")
        changed.save(tmp_path / "changed.fsl")
        (tmp_path / "changed.fsl").replace(file)
        assert any(json.loads(line)["ready"] for line in process.stdout)
        assert label_of_a_can("2.jpg") != "metal"
        process.terminate()
        assert "Not ready: the classifier does not load" in process.communicate()[1]


def test_old_files_are_left_out_and_new_ones_found_in_subfolders(saved, queries, tmp_path):
    shutil.copy(queries[0], tmp_path)
    with watching("--support", saved, "--source", tmp_path, "--new-only", "--recursive") as process:
        assert any("Watching" in line for line in process.stderr)
        (tmp_path / "today").mkdir()
        new = shutil.copy(queries[1], tmp_path / "today")
        assert json.loads(process.stdout.readline())["file"] == new


def test_a_reader_that_leaves_ends_the_run(saved, video):
    with watching(
        "--support", saved, "--source", video, "--save", "metal", "--save-dir", video.parent
    ) as process:
        process.stdout.close()
        wait_until(lambda: process.poll() is not None)
        assert "Traceback" not in process.stderr.read()


def test_an_unreadable_image_gets_a_line_and_stops_nothing(run_cli, saved, queries, tmp_path):
    (tmp_path / "1.jpg").write_bytes(b"no image")
    shutil.copy(queries[0], tmp_path / "2.jpg")
    result = run_cli("watch", "--support", saved, "--source", tmp_path, "--no-follow", status=1)
    assert [(line["file"][-5:], line["status"]) for line in lines_of(result)] == [
        ("1.jpg", "error"),
        ("2.jpg", "ok"),
    ]


def test_a_nearly_black_frame_is_blank_and_no_error(run_cli, saved, tmp_path):
    path = write_clip(tmp_path / "night.avi", [np.ones((48, 64, 3), np.uint8)] * 3, "png", pix_fmt="rgb24")
    [line] = lines_of(run_cli("watch", "--support", saved, "--source", path, "--frames", 1))
    assert (line["status"], line["error"]) == ("review", None)


def test_examples_are_enrolled_from_a_video(run_cli, saved, classifier, encoder, video, tmp_path):
    file = shutil.copy(saved, tmp_path)
    run_cli("enroll", "--output", file, "--add", "box", "--source", video, "--frames", 2, "--interval", 0.25)
    enrolled = Classifier.load(file, encoder)
    images = [enrolled.example_image(example.id) for example in enrolled.examples if example.label == "box"]
    assert [prediction.label for prediction in classifier.predict(images)] == ["cardboard"] * 2


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--source", "gone.mp4"], 1, "cannot open gone.mp4"),
        (["--source", "gone.mp4", "--save", "wood"], 1, "no class named wood"),
        (["--source", "gone.mp4", "--idle", "wood"], 1, "no class named wood"),
        (["--source", "gone.mp4", "s3cr@cam/live"], 2, "put quotes"),
    ],
)
def test_a_bad_source_or_label_is_named(run_cli, saved, arguments, status, message):
    errors = run_cli("watch", "--support", saved, *arguments, status=status).stderr
    assert message in errors
    assert "s3cr" not in errors


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_with_the_summary(saved, queries, tmp_path, stop):
    shutil.copy(queries[0], tmp_path)
    with watching("--support", saved, "--source", tmp_path) as process:
        process.stdout.readline()
        process.send_signal(stop)
        assert "p99" in process.communicate()[1].splitlines()[-1]
    assert process.returncode == 0


@given(st.lists(st.floats(0.01, 1e4), min_size=1), st.sampled_from([50, 99]))
def test_percentiles_are_right_to_three_digits(values, percent):
    latencies = Latencies()
    for value in values:
        latencies.add(value)
    expected = np.percentile(values, percent, method="inverted_cdf")
    assert latencies.percentile(percent) == pytest.approx(expected, rel=0.006)


def test_inspection_gives_one_event_a_part_and_none_for_the_idle_class(run_cli, bundle_path, tmp_path):
    empty = np.random.default_rng(0).normal(60, 2, (200, 400, 3)).astype(np.uint8)

    def view(part=None, left=140):
        image = Image.fromarray(empty)
        if part:
            image.paste(part.crop((110, 0, 230, 120)), (left, 40))
        return image

    support = write_folder(
        tmp_path / "support", empty=[view()], good=[view(plate(seed)) for seed in range(8)]
    )
    frames = []
    for part in (scratched(20), plate(0)):
        frames += [view()] * 8 + [view(part, left) for left in range(-100, 400, 40)]
    clip = write_clip(tmp_path / "belt.avi", list(map(np.asarray, frames)), "png", pix_fmt="rgb24")
    options = ["--normal", "good", "--idle", "empty", "--resolution", 224, "--events", "--model", bundle_path]
    events = lines_of(run_cli("watch", "--support", support, "--source", clip, *options))
    assert [event["verdict"] for event in events] == ["fail", "pass"]
    assert events[0]["anomaly"] > 1 and events[0]["box"]
