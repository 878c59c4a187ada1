"""Gradient descent on one stage's loss."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from edgefsl._util.parallel import core_count
from edgefsl._util.progress import progress_bar
from edgefsl.errors import InputError
from edgefsl_export.embedder import Embedder
from edgefsl_export.training.data import Batches
from edgefsl_export.training.recipes import Stage

MOMENTUM = 0.9


@dataclass(frozen=True)
class Hardware:
    """Where a run trains."""

    device: torch.device
    half: torch.dtype | None  # the type of mixed precision, if it is on
    workers: int  # processes that augment images

    @classmethod
    def choose(
        cls, device: str = "auto", mixed: bool | None = None, workers: int | None = None
    ) -> "Hardware":
        """By default, a GPU gets mixed precision and every spare core to feed it.

        Args:
            device: "cuda", "cpu", or "auto" for a GPU if there is one.
            mixed: Whether to train in mixed precision.
            workers: The number of processes that augment images.
        """
        gpu = device != "cpu" and torch.cuda.is_available()
        if device == "cuda" and not gpu:
            raise InputError(
                "PyTorch finds no CUDA GPU here: train with --device cpu, or install its CUDA build"
            )
        half = None
        if gpu if mixed is None else mixed:
            native = not gpu or torch.cuda.is_bf16_supported(including_emulation=False)
            half = torch.bfloat16 if native else torch.float16
        if workers is None:
            workers = core_count() - 1 if gpu else core_count() // 4
        return cls(torch.device("cuda" if gpu else "cpu"), half, workers)

    @property
    def gpu(self) -> bool:
        return self.device.type == "cuda"


class Learner:
    """A network and a loss, with the optimiser that trains both."""

    def __init__(self, embedder: Embedder, objective: nn.Module, stage: Stage, hardware: Hardware) -> None:
        self._embedder, self._stage, self._hardware = embedder, stage, hardware
        self.objective = objective.to(hardware.device)
        parameters = [*embedder.parameters(), *objective.parameters()]
        self._optimizer = (
            torch.optim.SGD(parameters, momentum=MOMENTUM, weight_decay=stage.weight_decay)
            if stage.optimizer == "sgd"
            else torch.optim.AdamW(parameters, weight_decay=stage.weight_decay)
        )
        self._scaler = torch.amp.GradScaler(hardware.device.type, enabled=hardware.half == torch.float16)

    def run_epoch(self, batches: Batches, epoch: int, random: np.random.Generator, description: str) -> float:
        """Train for the stage's epoch number `epoch`, from 0, and return the mean loss."""
        torch.manual_seed(int(random.integers(2**32)))  # for dropout
        self._embedder.train()
        losses = []
        shown = progress_bar(batches.epoch(random), total=batches.count, description=description)
        for step, (views, targets) in enumerate(shown):
            done = (epoch + step / batches.count) / self._stage.epochs
            self._optimizer.param_groups[0]["lr"] = self._stage.learning_rate * self._stage.schedule(done)
            losses.append(self._step(views, targets))
        return torch.stack(losses).mean().item()  # the epoch's only wait for the GPU

    def _step(self, views: Tensor, targets: Tensor) -> Tensor:
        device, half = self._hardware.device, self._hardware.half
        pixels = views.to(device, non_blocking=True).flatten(0, 1)
        targets = targets.to(device, non_blocking=True).repeat_interleave(self._stage.views)
        with torch.autocast(device.type, half, enabled=half is not None):
            features = self._embedder.raw_features(pixels)
        loss = self.objective(features.float(), targets)
        self._optimizer.zero_grad()
        self._scaler.scale(loss).backward()
        self._scaler.step(self._optimizer)
        self._scaler.update()
        return loss.detach()

    def state(self) -> dict[str, Any]:
        return {"objective": self.objective.state_dict(), "optimizer": self._optimizer.state_dict()}

    def restore(self, state: dict[str, Any]) -> None:
        self.objective.load_state_dict(state["objective"])
        self._optimizer.load_state_dict(state["optimizer"])
