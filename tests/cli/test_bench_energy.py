import json
import logging

import pytest
from boards import BOARDS, Tree
from click.testing import CliRunner

from edgefsl.bench import energy
from edgefsl.cli.bench import command
from edgefsl.jetson.doctor.report import SMALL_NETWORK


@pytest.fixture
def bench(monkeypatch):
    """`bench` in this process, where the board's files are swapped."""
    for name in ("IDLE_SECONDS", "SETTLE_SECONDS", "LOAD_SECONDS"):
        monkeypatch.setattr(energy, name, 0.01)

    def run(*options):
        brief = ["--model", str(SMALL_NETWORK), "--backend", "cpu", "--runs", "2", "--warmup", "0"]
        result = CliRunner().invoke(command, [*brief, *options], catch_exceptions=False)
        assert result.exit_code == 0
        return result.stdout

    return run


@pytest.mark.parametrize(
    ("name", "watts"), [("orin-nano", 8), ("orin-nx", 12), ("agx-orin", 25), ("thor", 45)]
)
def test_the_file_to_send_back_has_the_board_and_its_energy(name, watts, bench, tmp_path, monkeypatch):
    Tree(name, tmp_path, monkeypatch)
    bench("--format", "json", "--output", str(tmp_path / "bench.json"))
    text = (tmp_path / "bench.json").read_text()
    measured = json.loads(text)["results"][0]["energy"]
    assert (measured["watts"], measured["peak_celsius"], measured["throttling"]) == (watts, 51.5, [])
    assert measured["joules_per_task"] == pytest.approx(watts * measured["seconds"] / measured["tasks"])
    assert measured["power_mode"] == BOARDS[name].modes[BOARDS[name].mode]
    assert BOARDS[name].model in text and BOARDS[name].l4t in text


def test_the_table_shows_energy_and_warns_of_throttling(bench, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(logging.getLogger("edgefsl"), "propagate", True)
    tree = Tree("orin-nano", tmp_path, monkeypatch)
    tree.write(tree.cooling("cpufreq-cpu0") / "cur_state", "3\n")
    table = bench()
    assert all(
        words in table for words in ("8.00 W", "energy a task", "51.5 C", "MAXN_SUPER", "heat (cpufreq")
    )
    assert "throttling" in caplog.text
