"""Prove edgefsl on this machine's GPU, and write one report. In the checkout: python -m benchmarks.proof

The steps run most valuable first, each in a process of its own, and a failure stops nothing. It needs no
network once `edgefsl export` has run.
"""

import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import click

from edgefsl._util.kinds import Kind
from edgefsl.backends.cuda.device import gpu_present
from edgefsl.cli.output import OutputFile, open_output

CHECKOUT = Path(__file__).parents[2]
SKIPPED = 77  # a step's exit status when this machine lacks what it needs
RUNS = [] if gpu_present() else ["--runs=1", "--warmup=0"]  # with no GPU, it is a rehearsal
MAX_LOG_CHARACTERS = 8000


@dataclass(frozen=True)
class Step:
    name: str
    command: list[str]
    seconds: float  # its share of the time, so that a hang leaves some for the others
    lacks: str | None = None


@dataclass(frozen=True)
class Outcome:
    step: Step
    verdict: str
    seconds: float = 0
    log: str = ""


def steps(scratch: Path) -> Iterator[Step]:
    def python(arguments: str) -> list[str]:
        return [sys.executable, "-m", *shlex.split(arguments)]

    def check(name: str) -> list[str]:
        return [*python(f"benchmarks.proof.checks {name}"), str(scratch)]

    no_gpu = None if gpu_present() else "a GPU"
    no_tests = no_gpu or (None if find_spec("pytest") else "the test extra")
    no_torch = None if find_spec("timm") else "the export extra"
    pytest = "pytest -q -p no:cacheprovider -m gpu"
    kernel_tests = python(f"{pytest} tests/gpu/test_kernel.py")
    sanitizer = shutil.which("compute-sanitizer", path=f"{os.environ['PATH']}:/usr/local/cuda/bin")

    yield Step("the kernel against NumPy", kernel_tests, 90, no_tests)
    yield Step("each back end against the CPU", check("backends"), 240)
    yield Step("export", check("export"), 90)
    yield Step("classify against the CPU", check("classify"), 120)
    yield Step("bench", [*python("edgefsl bench --images examples"), *RUNS], 60)
    yield Step("inspection and regions against the CPU", check("inspection"), 240)
    yield Step("finding against the CPU", check("finding"), 240)
    for tool in "memcheck", "racecheck":
        command = [sanitizer or "", f"--tool={tool}", "--error-exitcode=1", *kernel_tests, "-k", "not large"]
        yield Step(f"compute-sanitizer {tool}", command, 90, no_tests or (None if sanitizer else "the tool"))
    yield Step("doctor", python("edgefsl doctor"), 90)
    yield Step("against PyTorch", check("speed"), 240, no_torch)
    yield Step(
        "the other GPU tests", python(f"{pytest} tests/gpu --ignore tests/gpu/test_kernel.py"), 180, no_tests
    )


def run(step: Step, seconds_left: float) -> Outcome:
    if step.lacks:
        return Outcome(step, f"skipped: needs {step.lacks}")
    if seconds_left <= 0:
        return Outcome(step, "not run: out of time")
    start, limit = time.monotonic(), min(step.seconds, seconds_left)
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "PYTHONUNBUFFERED": "1", "TQDM_DISABLE": "1"}
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        process = subprocess.Popen(
            step.command, cwd=CHECKOUT, env=offline, stdout=log, stderr=log, start_new_session=True
        )
        try:
            status = process.wait(limit)
            verdict = {0: "passed", SKIPPED: "skipped: see its log"}.get(
                status, f"failed with status {status}"
            )
        except subprocess.TimeoutExpired:
            verdict = f"failed: stopped after {limit:.0f} s"
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)  # with whatever it started
        log.seek(0)
        return Outcome(step, verdict, time.monotonic() - start, log.read()[-MAX_LOG_CHARACTERS:].strip())


def markdown(outcomes: list[Outcome]) -> str:
    lines = ["# edgefsl on a GPU", "", "| step | result | seconds |", "|---|---|---|"]
    lines += [f"| {one.step.name} | {one.verdict} | {one.seconds:.0f} |" for one in outcomes]
    for one in outcomes:
        if one.log:
            lines += ["", f"## {one.step.name}", "", "```", one.log, "```"]
    return "\n".join(lines) + "\n"


@click.command(help=__doc__)
@click.option("--output", type=OutputFile(Kind.TEXT), default="gpu-report.md", show_default=True)
@click.option(
    "--minutes", type=click.FloatRange(min=0), default=7.5, show_default=True, help="For all steps."
)
@click.option(
    "--only", multiple=True, metavar="WORD", help="Run the steps with this in their name. Repeatable."
)
def main(output: Path, minutes: float, only: tuple[str, ...]) -> None:
    deadline, outcomes = time.monotonic() + 60 * minutes, []
    with tempfile.TemporaryDirectory() as scratch:
        for step in steps(Path(scratch)):
            if any(word in step.name for word in only or [""]):
                outcomes.append(outcome := run(step, deadline - time.monotonic()))
                print(f"{step.name:40} {outcome.verdict} ({outcome.seconds:.0f} s)", flush=True)
                with open_output(output) as stream:  # after every step, in case the next takes the board down
                    stream.write(markdown(outcomes))
    print(f"The report is {output}")
    sys.exit(any(outcome.verdict.startswith(("failed", "not run")) for outcome in outcomes))


if __name__ == "__main__":
    main()
