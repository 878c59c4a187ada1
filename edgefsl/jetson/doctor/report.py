"""Which checks a machine gets, and how much each failure matters there."""

from dataclasses import dataclass, replace
from pathlib import Path

from edgefsl._util.choices import DEFAULT_MODEL
from edgefsl._util.progress import progress_bar
from edgefsl.backends.cuda.device import gpu_present
from edgefsl.jetson import Board, find_board
from edgefsl.jetson.doctor.fixes import Finding, with_fix
from edgefsl.jetson.doctor.install import check_install, describe_system, installed_versions
from edgefsl.jetson.doctor.isolation import run_isolated

# A bundle of two layers, so that the back ends can be tried before anything has been exported.
SMALL_NETWORK = Path(__file__).with_name("network.zip")
SMALL_NETWORK_SECONDS, OWN_MODEL_SECONDS = 180, 1800

GPU_CHECKS = ("gpu", "tensorrt", "kernel", "cuda")
BACKEND_CHECKS = ("tensorrt", "cuda", "cpu")
REQUIRED_ON_A_JETSON = ("gpu", "tensorrt")


@dataclass(frozen=True)
class Report:
    system: dict[str, str | None]
    versions: dict[str, str]
    findings: list[Finding]

    @property
    def healthy(self) -> bool:
        return all(finding.status != "failed" for finding in self.findings)


def run_checks(model: str | None = None, timeout: float | None = None) -> Report:
    """Try the back ends on `model`, or on the small network. `timeout` is in seconds, for each check."""
    board, versions = find_board(), installed_versions()
    timeout = timeout or (OWN_MODEL_SECONDS if model else SMALL_NETWORK_SECONDS)
    findings = check_install(board, versions)

    bundle = run_isolated("model", model or DEFAULT_MODEL, timeout)
    findings.append(_graded(bundle, board, required=model is not None))
    network = model if model and bundle.status == "ok" else str(SMALL_NETWORK)

    checks = ["cpu", "video", "camera"]
    if board is None and not gpu_present():
        findings.append(Finding("gpu", "absent", "there is no NVIDIA GPU or driver here"))
    elif not (board and board.too_old):
        checks[:0] = GPU_CHECKS
    for check in progress_bar(checks, total=len(checks), description="Checking", enabled=True):
        required = board is not None and check in REQUIRED_ON_A_JETSON
        finding = run_isolated(check, network, timeout, network != model)
        findings.append(_graded(finding, board, required=required))

    if not any(found.check in BACKEND_CHECKS and found.status in ("ok", "warning") for found in findings):
        findings.append(Finding("back ends", "failed", "none runs, so nothing can be classified"))
    return Report(describe_system(board), versions, findings)


def _graded(finding: Finding, board: Board | None, *, required: bool) -> Finding:
    if board and "without GStreamer" in finding.detail:
        finding = replace(finding, status="warning", detail=f"{finding.detail}, which a CSI camera needs")
    elif finding.status != "failed":
        return finding
    if finding.check in ("video", "camera"):
        finding = replace(finding, status="warning")  # only cameras and clips need it
    return with_fix(finding, board, required=required)
