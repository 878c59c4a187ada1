"""The cache of engines and cubins, under the faults of a device in the field."""

import signal
import subprocess
import sys

import pytest

from edgefsl.backends.cuda.cache import load_or_make, read_checksummed, write_checksummed

ENGINE = b"engine" * 1000
PROCESS = """
import os, resource, signal, sys, time
from pathlib import Path
from edgefsl.backends.cuda.cache import load_or_make

def build():
    print("built", flush=True)
    time.sleep(0.5)
    return b"engine" * 1000

{fault}
assert load_or_make(Path(sys.argv[1]), build, bytes) == b"engine" * 1000
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "engines" / "a.engine"


def start(path, fault=""):
    command = [sys.executable, "-c", PROCESS.format(fault=fault), path]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


@pytest.mark.parametrize(
    "damage",
    [lambda sound: b"", lambda sound: sound[:-1], lambda sound: sound[:99] + b"!" + sound[100:]],
    ids=["empty", "truncated", "one byte"],
)
def test_a_damaged_file_is_made_again_and_never_loaded(path, damage):
    write_checksummed(path, ENGINE)
    path.write_bytes(damage(path.read_bytes()))
    loaded = []
    load_or_make(path, lambda: b"new", loaded.append)
    assert loaded == [b"new"] and read_checksummed(path) == b"new"


def test_another_machines_engine_under_our_name_is_made_again(path):
    write_checksummed(path.with_name("theirs.engine"), b"theirs")
    path.with_name("theirs.engine").rename(path)
    assert load_or_make(path, lambda: b"ours", bytes) == b"ours"


def test_two_processes_build_one_engine(path):
    processes = [start(path), start(path)]
    assert sorted(process.communicate()[0] for process in processes) == ["", "built\n"]
    assert [process.returncode for process in processes] == [0, 0]


def test_a_kill_while_writing_leaves_no_engine_and_no_lock(path):
    killed = start(path, "os.fsync = lambda file: os.kill(os.getpid(), signal.SIGKILL)")
    killed.communicate()
    assert killed.returncode == -signal.SIGKILL and not path.exists()
    assert load_or_make(path, lambda: ENGINE, bytes) == read_checksummed(path) == ENGINE


def test_a_full_disk_keeps_the_engine_in_memory_and_leaves_no_part(path):
    process = start(path, "resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))")
    assert "Cannot save" in process.communicate()[1] and process.returncode == 0
    assert [left for left in path.parent.iterdir() if left.suffix != ".lock"] == []


def test_a_cache_that_cannot_be_written_keeps_the_engine_in_memory(path, caplog):
    path.parent.touch()  # permissions would not stop root, but a file in the folder's place does
    assert load_or_make(path, lambda: ENGINE, bytes) == ENGINE
    assert "set EDGEFSL_CACHE" in caplog.text


def test_a_cached_engine_is_read_without_writing(path):
    write_checksummed(path, ENGINE)
    assert load_or_make(path, pytest.fail, bytes) == ENGINE
    assert list(path.parent.iterdir()) == [path]
