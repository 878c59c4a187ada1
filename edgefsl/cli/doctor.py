"""`edgefsl doctor`."""

import json
import logging
import textwrap
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from edgefsl._util.text import printable
from edgefsl.cli.options import format_option, output_option
from edgefsl.cli.output import open_output, table

if TYPE_CHECKING:
    from edgefsl.jetson.doctor.report import Report

DAY_SECONDS = 86_400


@click.command()
@click.option("--model", metavar="NAME|FILE", help="Try this bundle instead of a small built-in network.")
@click.option(
    "--timeout",
    metavar="SECONDS",
    type=click.IntRange(1, DAY_SECONDS),
    help="Give up on one check after this long.  [default: 180, or 1800 with --model]",
)
@format_option("table", "json")
@output_option
def command(model: str | None, timeout: int | None, output_format: str, output: Path | None) -> None:
    """Check the install, and say how to fix what is wrong.

    Runs a small network on each back end. The status is 1 if any check failed.
    """
    from edgefsl.jetson.doctor.report import run_checks

    with open_output(output) as stream:
        report = run_checks(model, timeout)
        if output_format == "json":
            print(json.dumps({"healthy": report.healthy, **asdict(report)}, indent=1), file=stream)
        else:
            print(_text(report), file=stream)
    if not report.healthy:
        raise SystemExit(1)


def _text(report: "Report") -> str:
    verbose, lines = logging.getLogger(__name__).isEnabledFor(logging.DEBUG), []
    for found in report.findings:  # a line each, since a table would be as wide as the longest error
        lines.append(f"{found.status:8} {found.check:10} {found.detail}")
        printed = found.log.splitlines() if verbose else []
        lines += [f"{'':20}{line}" for line in (*found.messages, *printed)]
    known = {**report.system, **report.versions}
    facts = [(name.replace("_", " "), value) for name, value in known.items() if value]
    sections = [table(facts), "\n".join(map(printable, lines))]
    checks_by_fix: dict[str, list[str]] = {}
    for found in sorted(report.findings, key=lambda found: found.status == "absent"):
        if found.fix:
            optional = " (optional)" if found.status == "absent" and found.check != "model" else ""
            checks_by_fix.setdefault(found.fix, []).append(found.check + optional)
    for fix, checks in checks_by_fix.items():
        steps = "\n".join(map(printable, fix.splitlines()))
        sections.append(f"Fix for {', '.join(checks)}:\n{textwrap.indent(steps, '    ')}")
    return "\n\n".join(sections)
