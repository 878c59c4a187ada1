import csv
import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from parts import RESOLUTION, plate, scratched, stained, write_folder
from PIL import Image

from edgefsl.support.storage import read_support


@pytest.fixture(scope="module")
def support(tmp_path_factory):
    return write_folder(tmp_path_factory.mktemp("support"), good=map(plate, range(5)), stain=[stained(9)])


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Twelve good plates and one example, and defects of a taught kind and an untaught one."""
    good = [plate(0), *map(plate, range(100, 112))]
    return write_folder(
        tmp_path_factory.mktemp("data"), good=good, stain=[stained(50)], scratch=[scratched(51)]
    )


@pytest.fixture(scope="module")
def line(run_cli, support, bundle_path, tmp_path_factory):
    path = tmp_path_factory.mktemp("line") / "line.fsl"
    settings = ("--normal", "good", "--resolution", RESOLUTION, "--false-rejects", 0.01)
    run_cli("enroll", "--support", support, "--output", path, "--model", bundle_path, *settings)
    return path


def test_classify_gives_anomalies_boxes_and_overlays(run_cli, line, tmp_path):
    query = write_folder(tmp_path / "query", a=[plate(50)], b=[stained(50)])
    for _ in range(2):  # the second run must not inspect the first one's overlays
        result = run_cli(
            "classify", "--support", line, "--query", query, "--format", "csv", "--heatmaps", query
        )
    good, bad = csv.DictReader(io.StringIO(result.stdout))
    assert (good["label"], good["box"], bad["label"]) == ("good", "", "stain")
    assert float(good["anomaly"]) < 1 < float(bad["anomaly"])
    left, top, width, height = map(int, bad["box"].split(","))
    assert left < 73 < left + width and top < 103 < top + height

    assert np.array_equal(Image.open(query / "b/0.png"), stained(50))
    change = np.abs(np.asarray(Image.open(query / "b/0.png.heatmap.jpg"), float) - np.asarray(stained(50)))
    assert change[top : top + height, left : left + width].mean() > 3 * change[:, 160:].mean()
    assert (query / "a/0.png.heatmap.jpg").is_file()


def test_the_reports_overlays_enlarge_and_the_closest_come_first(browser, run_cli, line, data, tmp_path):
    run_cli("classify", "--support", line, "--query", data, "--report", tmp_path / "page.html")
    page = browser.new_page(viewport={"width": 1200, "height": 800})
    page.goto((tmp_path / "page.html").as_uri())
    passes, failures = (
        [
            float(text.split()[1])
            for text in page.locator(f"section:has(h2:has-text('{title}')) figure b").all_text_contents()
        ]
        for title in ("Labelled good", "Labelled stain")
    )
    assert len(passes) == 13 and passes == sorted(passes, reverse=True)
    assert len(failures) == 2 and failures == sorted(failures)
    overlay = page.locator(".zoom img").first
    for enlarged in (True, False):
        overlay.click()
        assert (overlay.bounding_box()["width"] > 1000) == enlarged


def test_evaluate_scores_a_saved_classifier_without_its_examples(run_cli, line, data, tmp_path):
    outputs = ("--plot", tmp_path / "trade-off.png", "--confusion", tmp_path / "counts.csv")
    result = run_cli("evaluate", "--support", line, "--data", data, "--format", "json", *outputs)
    assert json.loads(result.stdout) == {
        **{"images": 14, "to_reject": 2, "accuracy": round(13 / 14, 5)},
        **{"missed": 0, "falsely_rejected": 0, "auroc": 1, "faults": 0},
        "confusion": {
            "good": {"good": 12, "stain": 0, "(unknown)": 0},
            "scratch": {"good": 0, "stain": 1, "(unknown)": 0},
            "stain": {"good": 0, "stain": 1, "(unknown)": 0},
        },
    }
    assert (tmp_path / "counts.csv").read_text().splitlines()[1] == "good,12,0,0"
    assert Image.open(tmp_path / "trade-off.png").width > 500


def test_evaluate_scores_a_classifier_that_does_not_inspect(run_cli, saved, queries, tmp_path):
    data = write_folder(
        tmp_path, glass=[Image.open(path) for path in queries if "glass" in path.name], plate=[plate(0)]
    )
    result = run_cli("evaluate", "--support", saved, "--data", data, "--reject", "--format", "csv")
    (row,) = csv.DictReader(io.StringIO(result.stdout))
    assert (row["images"], row["to_reject"]) == ("4", "1") and float(row["auroc"]) > 0.5


def test_enroll_calibrates_and_lists_the_threshold(run_cli, line, data, tmp_path):
    path = shutil.copy(line, tmp_path)
    before = run_cli("enroll", "--output", path, "--list").stdout
    assert "from the examples" in before and "false rejects  0.01" in before
    for change in ["--calibrate", data], ["--rename", "good", "fine"]:
        assert "calibrated on 12 images" in run_cli("enroll", "--output", path, *change, "--list").stdout
    assert "from the examples" in run_cli("enroll", "--output", path, "--no-calibrate", "--list").stdout


def test_a_saved_normal_or_idle_class_can_be_cleared(run_cli, line, data, tmp_path):
    path, query = shutil.copy(line, tmp_path), data / "stain"
    assert "anomaly" not in run_cli("classify", "--support", path, "--query", query, "--no-normal").stdout
    assert (
        "not both" in run_cli("enroll", "--output", path, "--normal", "good", "--no-normal", status=2).stderr
    )
    for options, expected in (
        (["--no-normal", "--idle", "stain"], (None, "stain")),
        (["--no-idle"], (None, None)),
    ):
        run_cli("enroll", "--output", path, *options)
        settings = read_support(path).settings
        assert (settings.normal, settings.idle) == expected


def test_a_second_class_never_ends_inspection_unasked(run_cli, line, support, tmp_path):
    path = Path(shutil.copy(line, tmp_path))
    run_cli("enroll", "--output", path, "--no-normal", "--reject", "--remove", "stain")
    lone, more = path.read_bytes(), ("enroll", "--output", path, "--support", support)
    assert "--normal good" in run_cli(*more, status=2).stderr
    assert path.read_bytes() == lone
    for answer, normal in (["--normal", "good"], "good"), (["--no-normal"], None):
        path.write_bytes(lone)
        run_cli(*more, *answer)
        assert (read_support(path).normal, read_support(path).classes) == (normal, ("good", "stain"))


def test_a_fault_is_explained_and_never_sorted_among_the_passes(run_cli, line, support, tmp_path):
    path, example = shutil.copy(line, tmp_path), support / "good/0.png"
    assert "add 1 more" in run_cli("enroll", "--output", path, "--remove-example", example).stderr
    outputs = ("--sort-into", tmp_path / "sorted", "--report", tmp_path / "page.html")
    result = run_cli("classify", "--support", path, "--query", support / "good/1.png", *outputs)
    assert "add 1 more" in result.stderr and "add 1 more" in result.stdout
    assert "0 pass, 0 fail, 1 fault" in result.stdout
    assert list(tmp_path.glob("sorted/**/*.png")) == [tmp_path / "sorted/%fault/good/1.png"]
    assert "add 1 more" in (tmp_path / "page.html").read_text()


def test_mistakes_are_named(run_cli, line, saved, data, tmp_path):
    assert (
        "no class named god"
        in run_cli("enroll", "--output", shutil.copy(line, tmp_path), "--normal", "god", status=1).stderr
    )
    assert (
        "needs inspection"
        in run_cli("classify", "--support", saved, "--query", data, "--heatmaps", tmp_path, status=2).stderr
    )
    assert (
        "--ways is for episodes"
        in run_cli("evaluate", "--support", line, "--data", data, "--ways", 2, status=2).stderr
    )
    assert (
        "--normal needs --support" in run_cli("evaluate", "--data", data, "--normal", "good", status=2).stderr
    )
