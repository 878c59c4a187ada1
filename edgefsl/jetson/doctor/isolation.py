"""Running a check in a process of its own, so that a crash or a hang becomes a finding."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from edgefsl.jetson.doctor.fixes import Finding

LOG_CHARACTERS = 4000
DYING_SECONDS = 5


def run_isolated(check: str, model: str, timeout: float, own_cache: bool = False) -> Finding:
    """Run one of `checks.CHECKS`. With `own_cache`, it neither reads nor fills the user's cache."""
    # The child gets this process's import path, not the working folder that `-c` or `-m` would add.
    program = (
        f"import sys; sys.path[:] = {sys.path!r}; from {__package__}.checks import main; main(*sys.argv[1:])"
    )
    with tempfile.TemporaryDirectory() as folder:
        answer_path, log_path = Path(folder, "answer"), Path(folder, "log")
        command = [sys.executable, "-X", "faulthandler", "-c", program, check, model, str(answer_path)]
        abnormal_end = _run(command, log_path, timeout, {"EDGEFSL_CACHE": folder} if own_cache else {})
        log = log_path.read_text(errors="replace")[-LOG_CHARACTERS:].strip()
        try:
            status, detail, messages = json.loads(answer_path.read_text())
        except (OSError, ValueError):
            return Finding(check, "failed", f"the check {abnormal_end or 'gave no answer'}", log=log)
    if abnormal_end:
        return Finding(check, "failed", f"{detail}; then, at exit, it {abnormal_end}", messages, log=log)
    return Finding(check, status, detail, messages, log=log)


def _run(command: list[str], log_path: Path, timeout: float, settings: dict[str, str]) -> str | None:
    """Run `command`. Return None if it exits with status 0, and otherwise how it ended."""
    with log_path.open("wb") as log:
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=os.environ | settings
        )
    try:
        status = process.wait(timeout)
    except subprocess.TimeoutExpired:
        return f"was still running after {timeout:g} s"
    finally:
        process.kill()
        with suppress(subprocess.TimeoutExpired):  # one that is stuck in a driver cannot die
            process.wait(DYING_SECONDS)
    if status < 0:
        return f"died of signal {-status} ({signal.strsignal(-status)})"
    return f"ended with status {status}" if status else None
