import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from edgefsl.support.settings import Settings
from edgefsl.support.storage import read_support


@pytest.fixture
def file(saved, tmp_path):
    return Path(shutil.copy(saved, tmp_path))


def test_enrolling_points_out_a_mislabelled_example(run_cli, support_copy, bundle_path, examples, tmp_path):
    shutil.copy(examples / "query/cardboard11.jpg", support_copy / "glass")
    result = run_cli(
        "enroll", "--support", support_copy, "--output", tmp_path / "a.fsl", "--model", bundle_path
    )
    assert "cardboard11.jpg is labelled glass but looks more like cardboard" in result.stderr
    assert result.stdout.split()[4:] == ["cardboard", "5", "glass", "6", "metal", "5", "paper", "5"]


def test_add_remove_adapt_and_list(run_cli, file, examples, queries):
    run_cli("enroll", "--output", file, "--add", "new", *queries[:2], "--remove", "glass")
    run_cli("enroll", "--output", file, "--remove-example", queries[0].name, "--adapt", examples / "query")
    listing = run_cli("enroll", "--output", file, "--list").stdout
    assert (queries[1].name in listing, queries[0].name in listing, "glass" in listing) == (
        True,
        False,
        False,
    )
    assert "12 images" in listing


def test_enrolling_a_folder_again_keeps_what_was_added(run_cli, file, examples, queries):
    run_cli("enroll", "--output", file, "--add", "new", queries[0])
    result = run_cli("enroll", "--output", file, "--support", examples / "support")
    assert "added: 0, removed: 0, kept: 21" in result.stderr


def test_a_new_label_for_an_enrolled_image_is_one_step(run_cli, file, examples):
    result = run_cli("enroll", "--output", file, "--add", "Glass", examples / "support/metal/metal127.jpg")
    assert "added: 0, removed: 0, kept: 19, relabelled: 1" in result.stderr
    assert result.stdout.split()[4:] == ["cardboard", "5", "glass", "6", "metal", "4", "paper", "5"]


def test_a_forgotten_label_does_not_name_a_class_after_a_file(run_cli, file, queries):
    assert "label first" in run_cli("enroll", "--output", file, "--add", *queries, status=2).stderr


def test_reject_and_the_roi_are_saved_and_pass_to_a_new_file(run_cli, file, tmp_path):
    run_cli("enroll", "--output", file, "--reject", "--roi", "10,10,200,200")
    listing = run_cli("enroll", "--output", tmp_path / "new.fsl", "--support", file, "--list").stdout
    assert "10,10,200,200" in listing and "240×320" in listing
    assert read_support(tmp_path / "new.fsl").settings.reject


def test_processes_that_start_one_file_at_once_lose_nothing(run_cli, bundle_path, queries, tmp_path):
    def add(path):
        run_cli("enroll", "--output", tmp_path / "a.fsl", "--model", bundle_path, "--add", path.stem, path)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, queries[:4]))
    assert read_support(tmp_path / "a.fsl").classes == tuple(path.stem for path in queries[:4])


def test_another_model_is_enrolled_from_the_stored_examples(run_cli, file, altered_bundle, queries, tmp_path):
    other = altered_bundle(weights="f" * 64)
    refused = run_cli("enroll", "--output", file, "--model", other, "--add", "new", queries[0], status=1)
    assert "enroll it afresh" in refused.stderr
    run_cli("enroll", "--support", file, "--model", other, "--output", tmp_path / "new.fsl")
    new = read_support(tmp_path / "new.fsl")
    assert (new.model.weights, len(new.examples)) == ("f" * 64, 20)


def test_a_file_of_another_kind_is_never_replaced(run_cli, examples, tmp_path):
    (notes := tmp_path / "notes.txt").write_text("mine")
    run_cli("enroll", "--support", examples / "support", "--output", notes, status=2)
    assert notes.read_text() == "mine"


@pytest.mark.parametrize(
    "arguments", [[], ["--add", "new"], ["--source", "0"], ["--add", "a", __file__, "--add", "b", __file__]]
)
def test_an_incomplete_request_is_wrong_usage(run_cli, file, arguments):
    assert "--add" in run_cli("enroll", "--output", file, *arguments, status=2).stderr


def test_an_empty_file_is_a_place_for_a_new_classifier(run_cli, file, tmp_path):
    (output := tmp_path / "reserved").touch()
    run_cli("enroll", "--output", output, "--support", file)
    assert read_support(output).classes == read_support(file).classes


def test_a_copy_keeps_the_adaptation_unless_its_model_differs(
    run_cli, file, altered_bundle, examples, tmp_path
):
    run_cli("enroll", "--output", file, "--adapt", examples / "query")
    copy = ("enroll", "--support", file, "--list", "--output")
    assert "12 images" in run_cli(*copy, tmp_path / "same.fsl").stdout
    other = run_cli(*copy, tmp_path / "other.fsl", "--model", altered_bundle(weights="f" * 64))
    assert "adapt again" in other.stderr and "12 images" not in other.stdout


def test_regions_and_counts_are_saved_listed_and_cleared(run_cli, file):
    regions = ("--roi", "a=0,0,99,99", "--roi", "b=99,0,99,99", "--grid", "2x1", "--ignore", "0,0,9,9")
    result = run_cli("enroll", "--output", file, *regions, "--expect", "glass=0", "--rename", "metal", "tin")
    assert "tin" in result.stdout
    listing = run_cli("enroll", "--output", file, "--list").stdout
    assert all(fact in listing for fact in ("a=0,0,99,99 b=99,0,99,99", "2x1", "0,0,9,9", "glass=0"))
    result = run_cli("enroll", "--output", file, "--no-roi", "--no-grid", "--no-ignore")
    assert "cannot predict yet: there is nothing to count" in result.stderr
    run_cli("enroll", "--output", file, "--no-expect")
    assert read_support(file).settings == Settings()
