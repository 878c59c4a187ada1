"""Regions and counts, through each output."""

import csv
import io
import json

import numpy as np
import pytest
from parts import belt, plate, write_folder
from PIL import Image


def tray(*seeds):
    """Plates side by side. None is an empty place."""
    return Image.fromarray(np.hstack([belt(0) if seed is None else plate(seed) for seed in seeds]))


@pytest.fixture(scope="module")
def classify(run_cli, bundle_path, tmp_path_factory):
    """Counts the plates in a full tray, and in one with the second missing."""
    folder = tmp_path_factory.mktemp("trays")
    support = write_folder(folder / "support", plate=[tray(1, 2), tray(3, 4)], empty=[tray(None, None)])
    query = write_folder(folder / "query", trays=[tray(5, 6), tray(7, None)])
    settings = ("--grid", "2x1", "--idle", "empty", "--expect", 2, "--model", bundle_path)
    run_cli("enroll", "--output", folder / "tray.fsl", "--support", support, *settings)
    return lambda *more: run_cli("classify", "--support", folder / "tray.fsl", "--query", query, *more).stdout


def test_csv_has_a_row_an_image_or_an_object(classify):
    images, objects = (
        list(csv.DictReader(io.StringIO(classify("--format", "csv", *more)))) for more in ([], ["--objects"])
    )
    assert [(row["verdict"], row["count"], row["reason"]) for row in images] == [
        ("pass", "2", ""),
        ("fail", "1", "the count is 1, not 2"),
    ]
    assert [(row["name"], row["label"], row["image_verdict"]) for row in objects] == [
        ("r1c1", "plate", "pass"),
        ("r1c2", "plate", "pass"),
        ("r1c1", "plate", "fail"),
        ("r1c2", "empty", "fail"),
    ]
    assert objects[1]["region"] == "{0},0,{0},{1}".format(*plate(0).size)


def test_json_nests_the_objects_and_the_table_totals_them(classify):
    full, short = json.loads(classify("--format", "json"))
    assert [one["label"] for one in full["objects"] + short["objects"]] == ["plate"] * 3 + ["empty"]
    rows, verdicts, totals = classify().split("\n\n")
    assert rows.split()[:7] == ["path", "label", "confidence", "status", "count", "verdict", "reason"]
    assert verdicts == "1 pass, 1 fail, 0 fault"
    assert totals.split()[6:] == ["empty", "0", "1", "plate", "2", "3"]


def test_a_wrong_count_is_kept_apart_from_the_passes(browser, classify, tmp_path):
    classify("--sort-into", tmp_path, "--heatmaps", tmp_path, "--report", tmp_path / "page.html")
    assert set(tmp_path.glob("**/*.png")) == {tmp_path / "plate/0.png", tmp_path / "%fail/plate/1.png"}
    assert len(list(tmp_path.glob("*.heatmap.jpg"))) == 2
    page = browser.new_page()
    page.goto((tmp_path / "page.html").as_uri())
    assert "the count is 1, not 2" in page.text_content("section:has(h2:has-text('missing objects'))")
    assert page.locator("section:has(h2:has-text('Labelled plate')) .verdict").all_text_contents() == ["pass"]
