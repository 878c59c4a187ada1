import shutil
import threading
import time

import pytest
from boards import Tree

from edgefsl.bench import energy
from edgefsl.bench.energy import measure_energy


@pytest.fixture(autouse=True)
def brief(monkeypatch):
    for name in ("SAMPLE_SECONDS", "IDLE_SECONDS", "SETTLE_SECONDS"):
        monkeypatch.setattr(energy, name, 0.002)
    monkeypatch.setattr(energy, "LOAD_SECONDS", 0.05)


def test_off_a_jetson_the_task_never_runs(tmp_path, monkeypatch):
    monkeypatch.setattr("edgefsl.jetson.board.ROOT", tmp_path)
    assert measure_energy(pytest.fail) is None


def test_joules_are_the_loaded_watts_over_the_rate_of_tasks(tmp_path, monkeypatch):
    tree = Tree("orin-nano", tmp_path, monkeypatch)

    def task():
        tree.write(tree.monitor("1-0040") / "curr1_input", "3000\n")
        tree.write(tree.zone("gpu") / "temp", "70250\n")
        time.sleep(0.005)

    result = measure_energy(task)
    assert (result.idle_watts, result.watts, result.peak_celsius) == (8, 15, 70.25)
    assert result.joules_per_task == pytest.approx(15 * result.seconds / result.tasks)
    assert result.joules_per_task >= 15 * 0.005
    assert (result.power_mode, result.rails) == ("MAXN_SUPER", ("VDD_IN",))
    assert result.throttling == ()  # the counters' events came before the run


def test_both_kinds_of_throttling_are_noted(tmp_path, monkeypatch):
    tree = Tree("thor", tmp_path, monkeypatch)
    counts = iter(range(41, 10**6))

    def task():
        tree.write(tree.cooling("devfreq-gpu-gpc-0") / "cur_state", "18\n")
        tree.write("sys/class/hwmon/hwmon3/oc3_event_cnt", f"{next(counts)}\n")

    result = measure_energy(task)
    assert dict(result.rows())["throttling"] == (
        f"heat (devfreq-gpu-gpc-0); over-current or under-voltage (events: {result.tasks})"
    )


def test_a_board_without_sensors_reports_no_figures(tmp_path, monkeypatch):
    Tree("orin-nx", tmp_path, monkeypatch)
    shutil.rmtree(tmp_path / "sys")
    rows = dict(measure_energy(lambda: None).rows())
    assert {rows[name] for name in ("power", "energy a task", "peak temperature")} == {"no reading"}


def test_a_task_that_fails_stops_the_sampling(tmp_path, monkeypatch):
    Tree("agx-orin", tmp_path, monkeypatch)
    before = set(threading.enumerate())

    def task():
        if set(threading.enumerate()) - before:
            raise MemoryError

    with pytest.raises(MemoryError):
        measure_energy(task)
    assert set(threading.enumerate()) <= before
