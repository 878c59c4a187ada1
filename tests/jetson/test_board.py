import shutil

import pytest
from boards import BOARDS, Tree
from hypothesis import given
from hypothesis import strategies as st

from edgefsl.jetson.board import Board, find_board


@pytest.mark.parametrize(
    ("name", "jetpack", "mode"),
    [
        ("orin-nano", "6.2", "MAXN_SUPER"),
        ("orin-nx", "7.2", "25W"),
        ("agx-orin", "6.1", "MAXN"),
        ("thor", "7.0", "120W"),
    ],
)
def test_each_board_names_itself(name, jetpack, mode, tmp_path, monkeypatch):
    Tree(name, tmp_path, monkeypatch)
    board = find_board()
    assert board == Board(BOARDS[name].model, BOARDS[name].l4t, mode)
    assert (board.jetpack, board.too_old) == (jetpack, False)


@pytest.mark.parametrize(
    ("l4t", "jetpack", "too_old"),
    [
        ("28.2.0", None, True),
        ("32.7.6", "4", True),
        ("35.6.0", "5", True),
        ("36.3.0", "6.0", True),
        ("36.5.0", "6.2", False),
        ("36.10.0", "6.2", False),
        ("38.4.0", "7.1", False),
        ("40.1.0", "newer than 7.2", False),
        (None, None, False),
    ],
)
def test_releases(l4t, jetpack, too_old):
    board = Board("Jetson", l4t, None)
    assert (board.jetpack, board.too_old) == (jetpack, too_old)


def test_other_machines_are_no_jetson(tmp_path, monkeypatch):
    monkeypatch.setattr("edgefsl.jetson.board.ROOT", tmp_path)
    assert find_board() is None
    (tmp_path / "proc/device-tree").mkdir(parents=True)
    (tmp_path / "proc/device-tree/model").write_text("Raspberry Pi 5 Model B Rev 1.0\0")
    assert find_board() is None


def test_a_container_knows_a_jetson_by_its_kernel(tmp_path, monkeypatch):
    Tree("orin-nano", tmp_path, monkeypatch)
    for hidden in ("proc/device-tree", "etc", "var"):
        shutil.rmtree(tmp_path / hidden)
    assert find_board() == Board("Jetson", None, None)


def test_a_mode_with_no_name_keeps_its_number(tmp_path, monkeypatch):
    Tree("orin-nano", tmp_path, monkeypatch).write("var/lib/nvpmodel/status", "pmode:0010 fmode:quiet")
    assert find_board().power_mode == "mode 10"


@given(content=st.binary(), start=st.sampled_from([b"", b"# R36 (release), REVISION: ", b"pmode:"]))
def test_any_bytes_in_the_files_still_give_a_board(content, start, tmp_path, monkeypatch):
    Tree("thor", tmp_path, monkeypatch)
    for path in ("etc/nv_tegra_release", "var/lib/nvpmodel/status", "etc/nvpmodel.conf"):
        (tmp_path / path).write_bytes(start + content)
    board = find_board()
    assert board.name == BOARDS["thor"].model
    assert board.l4t or (board.jetpack, board.too_old) == (None, False)
