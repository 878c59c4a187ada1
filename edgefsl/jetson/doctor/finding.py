"""The result of one check."""

from dataclasses import dataclass
from typing import Literal

# "absent" is a part that this machine can do without; "warning" is a fault that leaves classifying intact.
Status = Literal["ok", "absent", "warning", "failed"]


@dataclass(frozen=True)
class Finding:
    check: str
    status: Status
    detail: str
    fix: str | None = None
    log: str = ""  # the end of what a trial printed, for a bug report
