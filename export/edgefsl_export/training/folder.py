"""A run's folder: its best weights, its history, and the state that resumes it."""

import csv
import io
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from edgefsl._util.files import atomic_write
from edgefsl._util.kinds import Kind
from edgefsl.errors import InputError
from edgefsl_export.checkpoints import load_data

BEST = "best.safetensors"
STATE = "state.pt"
HISTORY = "history.csv"


@dataclass(frozen=True)
class Epoch:
    number: int  # 0 stands for the starting weights
    objective: str
    loss: float | None
    accuracy: float  # per cent, on 1-shot episodes of the validation classes
    interval: float
    seconds: float

    @property
    def score(self) -> str:
        return f"accuracy {self.accuracy:.1f} ± {self.interval:.1f}%"


class RunFolder:
    """Opening a folder picks up its run, provided that `identity` shows it to be the same one."""

    def __init__(self, path: Path, identity: dict[str, Any]) -> None:
        self.path = path
        self.best = path / BEST
        self._identity = identity
        self.history: list[Epoch] = []
        self.network: dict[str, Tensor] = {}
        self.learner: dict[str, Any] = {}
        if (path / STATE).exists():
            self._resume()
        elif self.best.exists():
            raise InputError(
                f"{self.best} is from an earlier run, and would be lost: choose another --output"
            )

    def _resume(self) -> None:
        state = load_data(self.path / STATE)
        try:
            changed = [name for name, value in self._identity.items() if state["identity"][name] != value]
            self.history = [Epoch(**epoch) for epoch in state["history"]]
            self.network, self.learner = state["network"], state["learner"]
        except (LookupError, TypeError) as error:
            raise InputError(
                f"{self.path / STATE} is not a training state: choose another --output"
            ) from error
        if changed and len(self.history) == 1:
            self.history = []  # it never finished an epoch, so there is nothing to lose
        elif changed:
            raise InputError(
                f"{self.path} holds a run that differs in {', '.join(changed).replace('_', ' ')}: "
                "repeat its command to resume it, or choose another --output"
            )

    def save(self, epoch: Epoch, network: dict[str, Tensor], learner: dict[str, Any]) -> None:
        self.history.append(epoch)
        self.network, self.learner = network, learner
        rows = [asdict(epoch) for epoch in self.history]
        table = io.StringIO()
        writer = csv.DictWriter(table, [field.name for field in fields(Epoch)])
        writer.writeheader()
        writer.writerows(rows)
        # Writing straight to a full disk, torch would hide the cause in an error of its own.
        state = io.BytesIO()
        torch.save(
            {"identity": self._identity, "history": rows, "network": network, "learner": learner}, state
        )
        files = (HISTORY, None, table.getvalue().encode()), (STATE, Kind.CHECKPOINT, state.getvalue())
        for name, kind, content in files:
            with atomic_write(self.path / name, kind) as stream:
                stream.write(content)
