import shutil

import pytest

from edgefsl._util.kinds import Kind
from edgefsl.cli.output import OutputFile, open_output


@pytest.mark.parametrize(
    "command",
    [
        "bench --output",
        "bench --plot",
        "classify --output",
        "classify --report",
        "doctor --output",
        "enroll --output",
        "evaluate --output",
        "evaluate --confusion",
        "evaluate --plot",
        "export --output",
    ],
)
def test_no_output_replaces_a_photo(run_cli, queries, tmp_path, command):
    shutil.copy(queries[0], photo := tmp_path / "photo.jpg")
    assert "is an image, and would be lost" in run_cli(*command.split(), photo, status=2).stderr
    assert photo.read_bytes() == queries[0].read_bytes()


def test_an_output_may_be_of_another_kind_by_its_suffix(tmp_path):
    with open_output(table := tmp_path / "confusion.CSV") as stream:
        stream.write("a,b")
    assert OutputFile(Kind.PLOT, csv=Kind.TEXT).convert(str(table), None, None) == table


@pytest.mark.parametrize("support", ["", "labels.csv"])
def test_results_never_replace_the_labels(run_cli, bundle_path, queries, tmp_path, support):
    for image in queries[:2]:
        shutil.copy(image, tmp_path)
    (labels := tmp_path / "labels.csv").write_text(content := f"{queries[0].name},a\n{queries[1].name},b")
    arguments = ["--support", tmp_path / support, "--model", bundle_path, "--query", queries[2]]
    assert "would be lost" in run_cli("classify", *arguments, "--output", labels, status=2).stderr
    assert labels.read_text() == content
