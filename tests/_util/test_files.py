import os
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from edgefsl._util.files import atomic_write, check_output
from edgefsl._util.kinds import Kind
from edgefsl.bundle import cached_path
from edgefsl.errors import InputError


@pytest.fixture(params=["linked", "copied"])
def any_file_system(request, monkeypatch):
    if request.param == "copied":
        monkeypatch.setattr(os, "O_TMPFILE", 0, raising=False)  # opening then fails, as on exFAT


def run_writer(path, before="", during=""):
    program = f"""
import os
from edgefsl._util.files import atomic_write
{before}
with atomic_write({str(path)!r}) as stream:
    stream.write(b"new"); stream.flush(); {during}
"""
    return subprocess.run([sys.executable, "-c", program]).returncode


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize("before", ["", "os.O_TMPFILE = 0"])
def test_a_kill_in_mid_write_leaves_the_old_file_and_nothing_else(tmp_path, stop, before):
    (path := tmp_path / "file").write_bytes(b"old")
    assert run_writer(path, before, during=f"os.kill(os.getpid(), {stop.value})") == -stop
    assert [(file, file.read_bytes()) for file in tmp_path.iterdir()] == [(path, b"old")]


def test_sigterm_waits_while_the_file_has_a_temporary_name(tmp_path):
    (path := tmp_path / "file").write_bytes(b"old")
    stop_before_renaming = "import shutil; shutil.copymode = lambda *_: os.kill(os.getpid(), 15)"
    assert run_writer(path, stop_before_renaming) == -signal.SIGTERM
    assert [(file, file.read_bytes()) for file in tmp_path.iterdir()] == [(path, b"new")]


def test_a_new_file_has_the_usual_permissions(tmp_path, any_file_system):
    (usual := tmp_path / "usual").touch()
    with atomic_write(path := tmp_path / "new/file") as stream:
        stream.write(b"new")
    assert (path.read_bytes(), path.stat().st_mode) == (b"new", usual.stat().st_mode)


def test_only_the_same_kind_or_an_empty_file_is_replaced(tmp_path, saved):
    shutil.copy(saved, path := tmp_path / "results.csv")
    with pytest.raises(InputError, match="is a saved classifier, and would be lost"):
        check_output(path, Kind.TEXT)
    assert path.read_bytes() == saved.read_bytes()
    path.write_bytes(b"")
    for content in (b"first", b"second"):
        with atomic_write(path, Kind.TEXT) as stream:
            stream.write(content)
    assert path.read_bytes() == b"second"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("README.md", "Title\n-----\n"),
        ("Makefile", "all:"),
        ("a.toml", "[tool]"),
        ("a.ipynb", '{"cells": []}'),
    ],
)
def test_results_never_replace_other_text(tmp_path, name, content):
    (path := tmp_path / name).write_text(content)
    with pytest.raises(InputError, match="would be lost"):
        check_output(path, Kind.TEXT)


@pytest.mark.parametrize("output_format", ["table", "csv", "json"])
def test_results_replace_earlier_ones_under_any_name(run_cli, saved, queries, tmp_path, output_format):
    path = tmp_path / "results"
    for query in queries[:2]:
        run_cli("classify", "--support", saved, "--query", query, "--format", output_format, "--output", path)
        assert query.name in path.read_text()


def test_saving_a_classifier_spares_other_files(tmp_path, classifier, queries, bundle_path):
    for original in (queries[0], bundle_path):
        shutil.copy(original, path := tmp_path / "parts.fsl")
        with pytest.raises(InputError, match="would be lost"):
            classifier.save(path)
        assert path.read_bytes() == original.read_bytes()


def test_a_ruined_bundle_in_the_cache_can_be_exported_again(tmp_path, monkeypatch):
    monkeypatch.setenv("EDGEFSL_CACHE", str(tmp_path))
    for kind, content in ((None, b"junk"), (Kind.BUNDLE, b"new")):
        with atomic_write(cached_path("mobilenet"), kind) as stream:
            stream.write(content)
    assert cached_path("mobilenet").read_bytes() == b"new"


def test_a_full_disk_names_the_file_and_leaves_nothing_behind(tmp_path, any_file_system):
    (path := tmp_path / "file").write_bytes(b"old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(OSError) as raised, atomic_write(path) as stream:
            stream.write(bytes(2000))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert raised.value.filename == str(path)
    assert [(file, file.read_bytes()) for file in tmp_path.iterdir()] == [(path, b"old")]


def test_links_permissions_and_devices_survive(tmp_path, any_file_system):
    (private := tmp_path / "private").touch(0o600)
    (link := tmp_path / "link").symlink_to(private)
    for path in (link, "/dev/null"):
        with atomic_write(path) as stream:
            stream.write(b"new")
    assert (link.is_symlink(), private.read_bytes(), private.stat().st_mode & 0o777) == (True, b"new", 0o600)
    assert Path("/dev/null").is_char_device()


def test_an_open_file_keeps_what_it_holds(tmp_path):
    (log := tmp_path / "log").write_text("earlier ")
    with log.open("a") as redirected, atomic_write(f"/dev/fd/{redirected.fileno()}", Kind.TEXT) as stream:
        stream.write(b"new")
    assert log.read_text() == "earlier new"
