"""What can be learnt about the install without loading any of it."""

import os
import platform
from contextlib import suppress
from importlib import metadata

from edgefsl._util.files import cache_dir
from edgefsl.jetson import Board
from edgefsl.jetson.doctor.fixes import FLASH, Finding, reinstall_runtime

PACKAGES = (
    "edgefsl", "numpy", "pillow", "tensorrt", "pycuda", "onnxruntime", "onnxruntime-gpu",
    "av", "opencv-python", "opencv-python-headless", "torch",
)  # fmt: skip


def describe_system(board: Board | None) -> dict[str, str | None]:
    return {
        "board": board.name if board else None,
        "jetpack": board.jetpack if board else None,
        "l4t": board.l4t if board else None,
        "power_mode": board.power_mode if board else None,
        "platform": platform.platform(),
        "python": platform.python_version(),
    }


def installed_versions() -> dict[str, str]:
    versions = {}
    for package in PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return versions


def check_install(board: Board | None, versions: dict[str, str]) -> list[Finding]:
    findings = []
    if board and board.too_old:
        detail = f"L4T {board.l4t} is too old: edgefsl needs JetPack 6.1 (L4T 36.4) or later"
        findings.append(Finding("jetpack", "failed", detail, fix=FLASH))
    if {"onnxruntime", "onnxruntime-gpu"} <= versions.keys():
        detail = "onnxruntime and onnxruntime-gpu are both installed, and one has overwritten the other"
        findings.append(Finding("packages", "warning", detail, fix=reinstall_runtime(board)))
    return [*findings, _check_cache()]


def _check_cache() -> Finding:
    folder = cache_dir().absolute()
    for wanted in folder, folder / "engines", folder / "kernels":
        nearest = next(path for path in (wanted, *wanted.parents) if os.access(path, os.F_OK))
        if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
            detail = f"{wanted} cannot be written, so each start builds its engine again"
            return Finding(
                "cache", "warning", detail, fix="Make it writable, or set EDGEFSL_CACHE to a folder that is."
            )
    return Finding("cache", "ok", str(folder))
