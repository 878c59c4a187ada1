"""Which checks a machine gets, and how much each failure matters there."""

import os
import platform
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib import metadata
from pathlib import Path

from edgefsl._util.choices import DEFAULT_MODEL
from edgefsl._util.files import cache_dir
from edgefsl._util.progress import progress_bar
from edgefsl.backends.cuda.device import gpu_present
from edgefsl.jetson.board import Board, find_board
from edgefsl.jetson.doctor.fixes import FLASH, Finding, reinstall_runtime, with_fix
from edgefsl.jetson.doctor.isolation import run_isolated

# A bundle of two layers, so that the back ends can be tried before anything has been exported.
SMALL_NETWORK = Path(__file__).with_name("network.zip")
SMALL_NETWORK_SECONDS, OWN_MODEL_SECONDS = 180, 1800

GPU_CHECKS = ("gpu", "tensorrt", "kernel", "cuda")
BACKEND_CHECKS = ("tensorrt", "cuda", "cpu")
REQUIRED_ON_A_JETSON = ("gpu", "tensorrt")
PACKAGES = (
    "edgefsl", "numpy", "pillow", "tensorrt", "pycuda", "onnx", "onnxruntime", "onnxruntime-gpu",
    "av", "opencv-python", "opencv-python-headless", "torch",
)  # fmt: skip


@dataclass(frozen=True)
class Report:
    system: dict[str, str | None]
    versions: dict[str, str]
    findings: list[Finding]

    @property
    def healthy(self) -> bool:
        return all(finding.status != "failed" for finding in self.findings)


def run_checks(model: str | None = None, timeout: float | None = None) -> Report:
    """Run every check that suits this machine.

    Args:
        model: The name or bundle to try the back ends on. By default, a small built-in network.
        timeout: The seconds that each check may take.
    """
    board, versions = find_board(), installed_versions()
    timeout = timeout or (OWN_MODEL_SECONDS if model else SMALL_NETWORK_SECONDS)
    findings = [*_install_faults(board, versions), _check_cache()]

    bundle = run_isolated("model", model or DEFAULT_MODEL, timeout)
    findings.append(_graded(bundle, board, required=model is not None))
    network = model if model and bundle.status == "ok" else str(SMALL_NETWORK)

    checks = ["cpu", "video", "camera"]
    if board is None and not gpu_present():
        findings.append(Finding("gpu", "absent", "there is no NVIDIA GPU or driver here"))
    elif not (board and board.too_old):
        checks[:0] = GPU_CHECKS
    for check in progress_bar(checks, description="Checking"):
        required = board is not None and check in REQUIRED_ON_A_JETSON
        finding = run_isolated(check, network, timeout, own_cache=network != model)
        findings.append(_graded(finding, board, required=required))

    if not any(found.check in BACKEND_CHECKS and found.status in ("ok", "warning") for found in findings):
        findings.append(Finding("back ends", "failed", "none runs, so nothing can be classified"))
    system = {
        "board": board.name if board else None,
        **{fact: getattr(board, fact, None) for fact in ("jetpack", "l4t", "power_mode")},
        "platform": platform.platform(),
        "python": platform.python_version(),
    }
    return Report(system, versions, findings)


def installed_versions() -> dict[str, str]:
    versions = {}
    for package in PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return versions


def _install_faults(board: Board | None, versions: dict[str, str]) -> Iterator[Finding]:
    if board and board.too_old:
        detail = f"L4T {board.l4t} is too old: edgefsl needs JetPack 6.1 (L4T 36.4) or later"
        yield Finding("jetpack", "failed", detail, fix=FLASH)
    if {"onnxruntime", "onnxruntime-gpu"} <= versions.keys():
        detail = "onnxruntime and onnxruntime-gpu are both installed, and one has overwritten the other"
        yield Finding("packages", "warning", detail, fix=reinstall_runtime(board))


def _check_cache() -> Finding:
    folder = cache_dir().absolute()
    for wanted in folder, folder / "engines", folder / "kernels":
        nearest = next(path for path in (wanted, *wanted.parents) if os.access(path, os.F_OK))
        if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
            detail = f"{wanted} cannot be written, so each start builds its engine again"
            fix = "Make it writable, or set EDGEFSL_CACHE to a folder that is."
            return Finding("cache", "warning", detail, fix=fix)
    return Finding("cache", "ok", str(folder))


def _graded(finding: Finding, board: Board | None, *, required: bool) -> Finding:
    """A check's result, with the status that it deserves on this machine and with its fix."""
    if board and "without GStreamer" in finding.detail:
        finding = replace(finding, status="warning", detail=f"{finding.detail}, which a CSI camera needs")
    elif finding.status != "failed":
        return finding
    if finding.check in ("video", "camera"):
        finding = replace(finding, status="warning")  # only cameras and clips need it
    return with_fix(finding, board, required=required)
