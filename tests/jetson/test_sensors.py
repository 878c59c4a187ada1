import errno
import os

import pytest
from boards import Tree

from edgefsl.jetson.sensors import Sensors


@pytest.mark.parametrize(
    ("name", "watts"), [("orin-nano", 8), ("orin-nx", 12), ("agx-orin", 25), ("thor", 45)]
)
def test_each_rail_is_counted_once(name, watts, tmp_path, monkeypatch):
    Tree(name, tmp_path, monkeypatch)
    sensors = Sensors()
    assert (sensors.watts(), sensors.celsius()) == (watts, 51.5)
    assert sensors.limited_by_heat() == set()  # though the fan runs


def test_a_rail_that_fails_gives_no_total(tmp_path, monkeypatch):
    tree = Tree("agx-orin", tmp_path, monkeypatch)
    sensors = Sensors()
    (tree.monitor("1-0040") / "curr2_input").unlink()
    assert sensors.watts() is None


def test_unknown_rails_give_no_total(tmp_path, monkeypatch):
    tree = Tree("orin-nano", tmp_path, monkeypatch)
    tree.write(tree.monitor("1-0040") / "in1_label", "VDD_OTHER\n")
    assert (Sensors().rails, Sensors().watts()) == ((), None)


def test_offline_zones_are_left_out(tmp_path, monkeypatch):
    tree = Tree("thor", tmp_path, monkeypatch)
    for zone in tree.layout.zones:
        tree.write(tree.zone(zone) / "temp", "-256000\n")
    assert Sensors().celsius() is None
    tree.write(tree.zone("cpu") / "temp", "-12000\n")
    assert Sensors().celsius() == -12


def test_a_sensor_that_is_powered_down_gives_no_reading(tmp_path, monkeypatch):
    def try_again(*arguments):
        raise OSError(errno.EAGAIN, os.strerror(errno.EAGAIN))

    Tree("thor", tmp_path, monkeypatch)
    sensors = Sensors()
    with monkeypatch.context() as patch:
        patch.setattr(os, "read", try_again)
        readings = sensors.celsius(), sensors.watts(), sensors.limited_by_heat()
    assert readings == (None, None, set())


def test_only_cooling_that_slows_a_clock_is_throttling(tmp_path, monkeypatch):
    tree = Tree("orin-nano", tmp_path, monkeypatch)
    for device in tree.layout.cooling:
        tree.write(tree.cooling(device) / "cur_state", "1\n")
    assert Sensors().limited_by_heat() == {"cpufreq-cpu0", "devfreq-17000000.gpu", "gpu-throttle-alert"}
