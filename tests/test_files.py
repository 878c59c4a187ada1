import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from edgefsl._util.files import atomic_write


def test_a_kill_in_mid_write_leaves_the_old_file(tmp_path):
    (path := tmp_path / "file").write_bytes(b"old")
    program = f"""
import os
from edgefsl._util.files import atomic_write
with atomic_write({str(path)!r}) as stream:
    stream.write(b"new"); stream.flush(); os.kill(os.getpid(), 9)
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == -signal.SIGKILL
    assert path.read_bytes() == b"old"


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
