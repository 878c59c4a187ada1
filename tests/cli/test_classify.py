import csv
import io
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from edgefsl.cli.output import open_output


@pytest.fixture
def classify(run_cli, saved):
    return lambda *arguments, **options: run_cli("classify", "--support", saved, *arguments, **options)


def test_a_folder_of_examples_gives_a_table_that_ends_with_counts(run_cli, examples, bundle_path, queries):
    arguments = ("--support", examples / "support", "--query", examples / "query", "--model", bundle_path)
    result = run_cli("classify", *arguments, "--backend", "cpu")
    answers, counts = (block.splitlines()[2:] for block in result.stdout.split("\n\n"))
    assert [line.split()[0] for line in answers] == [str(path) for path in queries]
    assert [line.split()[0] for line in counts] == ["cardboard", "glass", "metal", "paper"]
    assert sum(int(line.split()[1]) for line in counts) == len(queries)


def test_csv_json_and_the_api_agree(classify, classifier, queries, tmp_path):
    expected = [(one.path, one.label, round(one.confidence, 4)) for one in classifier.predict(queries)]
    text = classify("--query", *queries, "--format", "csv", "--backend", "cpu").stdout
    assert text.startswith("path,label,confidence,status,novelty,error,anomaly,box,verdict,reason,count\n")
    rows = [
        (row["path"], row["label"], float(row["confidence"])) for row in csv.DictReader(io.StringIO(text))
    ]
    output = tmp_path / "new/out.json"
    assert not classify(
        "--query", *queries, "--format", "json", "--backend", "cpu", "--output", output
    ).stdout
    assert (
        rows
        == [(row["path"], row["label"], row["confidence"]) for row in json.loads(output.read_text())]
        == expected
    )


def test_alone_gives_an_image_the_same_answer_in_any_company(classify, queries):
    few, many = (
        json.loads(classify("--query", *some, "--alone", "--format", "json").stdout)
        for some in (queries[:1], queries)
    )
    assert few[0]["probabilities"] == pytest.approx(many[0]["probabilities"], abs=1e-4)


def test_an_unreadable_query_gets_a_row_and_status_1(classify, queries, tmp_path):
    (cut := tmp_path / "cut.jpg").write_bytes(queries[0].read_bytes()[:2000])
    result = classify("--query", queries[0], cut, tmp_path / "gone.jpg", "--format", "json", status=1)
    good, truncated, gone = json.loads(result.stdout)
    assert (good["label"], truncated["label"], gone["status"]) == ("cardboard", None, "error")
    assert "truncated" in truncated["error"]
    assert "2 of 3 images could not be read" in result.stderr


def test_images_are_sorted_into_a_folder_a_label(classify, queries, tmp_path):
    arguments = ("--query", *queries, "gone.jpg", "--sort-into", tmp_path, "--format", "json")
    *records, _ = json.loads(classify(*arguments, status=1).stdout)
    assert set(tmp_path.glob("*/*")) == {tmp_path / one["label"] / Path(one["path"]).name for one in records}


def test_names_stay_text(run_cli, support_copy, bundle_path, queries, tmp_path):
    (support_copy / "cardboard").rename(support_copy / "=1+1")
    (support_copy / "glass").rename(support_copy / "\x1b[2Jglass")
    names = ["@SUM(1),é.jpg", "two\nlines.jpg", os.fsdecode(b"caf\xe9.jpg")]
    for name in names:
        shutil.copy(queries[0], tmp_path / name)
    arguments = ("classify", "--support", support_copy, "--model", bundle_path, "--query", *names)
    rows = list(csv.reader(io.StringIO(run_cli(*arguments, "--format", "csv", cwd=tmp_path).stdout)))[1:]
    assert [row[:2] for row in rows] == [
        [name, "'=1+1"] for name in ("'@SUM(1),é.jpg", r"two\x0alines.jpg", r"caf\xe9.jpg")
    ]
    table = run_cli(*arguments, cwd=tmp_path).stdout
    assert r"\x1b[2Jglass" in table
    assert [
        row["path"] for row in json.loads(run_cli(*arguments, "--format", "json", cwd=tmp_path).stdout)
    ] == names


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--roi", "1,2,3"], 2, "X,Y,W,H"),
        (["--iterations", "-1"], 2, "--iterations"),
        (["--tolerance", "nan"], 1, "tolerance"),
        (["--model", "gone.bundle"], 1, "no bundle file at gone.bundle"),
        (["--model", "nope"], 1, "nope"),
        (["--idle", "emtpy"], 1, "no class named emtpy"),
        (["--objects"], 2, "--idle"),
        (["--expect", "2"], 1, "nothing to count"),
        (["--precision", "int8"], 1, "--int8"),
        (["--output", "/dev/full"], 1, "No space left"),
        (["--output", "same", "--report", "same"], 2, "same path"),
    ],
)
def test_bad_input_gets_one_clear_line(classify, queries, arguments, status, message):
    assert message in classify("--query", queries[0], *arguments, status=status).stderr.splitlines()[-1]


def test_a_failure_or_a_slip_loses_no_file(classify, saved, queries, tmp_path):
    before = saved.read_bytes()
    for taken in saved, Path(shutil.copy(queries[0], tmp_path / "out.csv")):
        classify("--query", taken, "--output", taken, status=2)
    (output := tmp_path / "out.csv").unlink()
    with open_output(output) as stream:
        stream.write("old")
    classify("--query", queries[0], "--augment", "2", "--output", output, status=1)
    assert (saved.read_bytes(), output.read_text(), list(tmp_path.iterdir())) == (before, "old", [output])


def test_the_bundle_and_the_examples_are_never_overwritten(run_cli, support_copy, altered_bundle, queries):
    arguments = (
        "classify",
        "--support",
        support_copy,
        "--query",
        queries[0],
        "--model",
        model := altered_bundle(),
    )
    for taken in model, next(support_copy.glob("*/*")):
        assert "would be lost" in run_cli(*arguments, "--output", taken, status=2).stderr


def start(*arguments):
    command = [sys.executable, "-m", "edgefsl", "classify", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def test_a_closed_pipe_ends_quietly(saved, queries):
    with start("--support", saved, "--query", *queries) as process:
        process.stdout.close()
        assert [line for line in process.stderr if not line.startswith("Using")] == []


def test_ctrl_c_ends_quietly(saved, queries, tmp_path):
    for index in range(5000):
        (tmp_path / f"{index}.jpg").symlink_to(queries[0])
    with start("--support", saved, "--query", tmp_path, "--output", tmp_path / "out.csv") as process:
        while "Embedding" not in process.stderr.readline():
            assert process.poll() is None
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.stderr.read()
        assert process.wait() == 130
    assert [path for path in tmp_path.iterdir() if path.suffix != ".jpg"] == []


def test_help_loads_no_heavy_library():
    program = "import sys, edgefsl.cli; print({'numpy', 'PIL', 'torch', 'onnxruntime'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


def test_numpy_keeps_to_the_cores_that_the_process_may_use(saved, queries):
    program = f"""
from threadpoolctl import threadpool_info
from edgefsl.cli import main
main(["classify", "--support", {str(saved)!r}, "--query", {str(queries[0])!r}], standalone_mode=False)
print(max(pool["num_threads"] for pool in threadpool_info()))
"""
    inherited = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    quota = {"LOKY_MAX_CPU_COUNT": "1"}  # counted like a cgroup's
    output = subprocess.check_output([sys.executable, "-c", program], env=inherited | quota, text=True)
    assert output.splitlines()[-1] == "1"


def test_sorting_a_folder_into_itself_again_adds_no_copies(classify, examples, tmp_path):
    photos = Path(shutil.copytree(examples / "query", tmp_path / "photos"))
    for _ in range(2):
        classify("--query", photos, "--sort-into", photos / "sorted")
        assert len(list(photos.glob("sorted/*/*.jpg"))) == 12
