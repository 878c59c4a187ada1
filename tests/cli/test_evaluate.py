import csv
import io
import json
import shutil

import pytest
from PIL import Image


@pytest.fixture
def evaluate(run_cli, bundle_path, support_copy):
    def run(*arguments, **options):
        small = ["--ways", 3, "--queries", 2, "--episodes", 40]
        return run_cli(
            "evaluate", "--data", support_copy, "--model", bundle_path, *small, *arguments, **options
        )

    return run


def test_solvers_and_mixes_stand_side_by_side(evaluate, tmp_path):
    counts = tmp_path / "confusion.csv"
    choices = ["--mix", "balanced,single", "--prior", "estimated", "--prior", "uniform"]
    rows = json.loads(evaluate(*choices, "--format", "json", "--confusion", counts).stdout)
    solvers = [("tim-adm", "estimated"), ("tim-adm", "uniform"), ("prototype", None)]
    expected = [(mix, *solver) for mix in ("balanced", "single") for solver in solvers]
    assert [(row["mix"], row["solver"], row["prior"]) for row in rows] == expected
    assert rows[0]["accuracy"] - rows[0]["accuracy_interval"] > 0.4

    header, *lines = csv.reader(io.StringIO(counts.read_text()))
    assert header[1:] == [line[0] for line in lines]
    right = sum(int(line[place]) for place, line in enumerate(lines, 1))
    assert right / (40 * 6) == pytest.approx(rows[0]["accuracy"], abs=1e-4)


def test_a_split_gives_what_the_folder_gives(evaluate, support_copy, tmp_path):
    split = tmp_path / "split.csv"
    split.write_text("".join(f"{path.name},{path.parent.name}\n" for path in support_copy.glob("*/*")))
    from_split = evaluate("--split", split, "--format", "csv").stdout
    assert from_split == evaluate("--format", "csv").stdout
    assert len(list(csv.DictReader(io.StringIO(from_split)))) == 2


def test_plots(evaluate, support_copy, tmp_path):
    pytest.importorskip("matplotlib")
    next(support_copy.iterdir()).rename(support_copy / r"$\bad{$")
    plots = tmp_path / "shots.png", tmp_path / "confusion.png"
    choices = ["--shots", "1,3", "--solver", "cosine", "--plain-loss", "--iterations", 2]
    table = evaluate(*choices, "--plot", plots[0], "--confusion", plots[1]).stdout
    assert table.count("cosine") == 4
    assert table.count("cosine (plain loss)") == 2
    for path in plots:
        with Image.open(path) as plot:
            assert len(plot.getcolors(2**24)) > 50


def test_copies_do_not_count_toward_a_class(evaluate, support_copy):
    folder = min(support_copy.iterdir())
    first, *others = folder.iterdir()
    for path in others:
        shutil.copyfile(first, path)
    assert f"class {folder.name} has 1 images" in evaluate(status=1).stderr


def test_an_unreadable_image_is_named_and_the_rest_are_scored(evaluate, support_copy):
    (min(support_copy.iterdir()) / "broken.jpg").write_bytes(b"not an image")
    result = evaluate(status=1)
    assert "broken.jpg" in result.stderr
    assert "tim-adm" in result.stdout


@pytest.mark.parametrize("arguments", [["--shots", "1,x"], ["--mix", "even"], ["--plain-loss"]])
def test_wrong_usage(evaluate, arguments):
    assert arguments[0] in evaluate(*arguments, status=2).stderr
