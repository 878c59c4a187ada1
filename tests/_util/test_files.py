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


def test_a_kill_in_mid_write_leaves_the_old_file(tmp_path):
    (path := tmp_path / "file").write_bytes(b"old")
    program = f"""
import os
from edgefsl._util.files import atomic_write
with atomic_write({str(path)!r}) as stream:
    stream.write(b"new"); stream.flush(); os.kill(os.getpid(), 9)
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == -signal.SIGKILL
    assert [(file, file.read_bytes()) for file in tmp_path.glob("[!.]*")] == [(path, b"old")]


def test_a_private_file_and_its_new_folder_are_closed_to_other_users(tmp_path):
    with atomic_write(path := tmp_path / "uploads/photo", private=True) as stream:
        assert os.fstat(stream.fileno()).st_mode & 0o777 == 0o600
    assert (path.stat().st_mode & 0o777, path.parent.stat().st_mode & 0o777) == (0o600, 0o700)


def test_a_new_file_has_the_usual_permissions(tmp_path):
    (usual := tmp_path / "usual").touch()
    with atomic_write(path := tmp_path / "new/file") as stream:
        stream.write(b"new")
    assert (path.read_bytes(), path.stat().st_mode) == (b"new", usual.stat().st_mode)


def test_results_replace_only_an_empty_file_or_unchanged_results(tmp_path, saved):
    shutil.copy(saved, path := tmp_path / "results.csv")
    with pytest.raises(InputError, match="is a saved classifier, and would be lost"):
        check_output(path, Kind.TEXT)
    assert path.read_bytes() == saved.read_bytes()
    path.write_bytes(b"")
    for content in (b"first", b"second"):
        with atomic_write(path, Kind.TEXT) as stream:
            stream.write(content)
    assert path.read_bytes() == b"second"
    path.write_bytes(b"edited")
    with pytest.raises(InputError, match="not an unchanged output"):
        check_output(path, Kind.TEXT)


@pytest.mark.parametrize(
    ("name", "content", "kind"),
    [
        ("notes.txt", "notes", Kind.TEXT),
        ("labels.csv", "path,label\na.jpg,good", Kind.TEXT),
        ("index.html", "<!doctype html>", Kind.PAGE),
        ("figure.svg", "<svg>Matplotlib</svg>", Kind.PLOT),
        ("other.fsl", "\0\1", Kind.CLASSIFIER),
    ],
)
def test_a_file_that_only_looks_like_the_output_is_kept(tmp_path, name, content, kind):
    (path := tmp_path / name).write_text(content)
    with pytest.raises(InputError, match="would be lost"):
        check_output(path, kind)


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


def test_a_full_disk_names_the_file_and_leaves_nothing_behind(tmp_path):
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


def test_links_permissions_and_devices_survive(tmp_path):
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
