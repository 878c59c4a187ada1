"""A training run from its start, or from where it was stopped, to its best checkpoint."""

import hashlib
import logging
import math
import time
from dataclasses import asdict
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np
import torch

from edgefsl._util.files import StrPath, locked
from edgefsl.errors import EdgeFSLError
from edgefsl.images.datasets import Classes
from edgefsl_export.backbones import Backbone
from edgefsl_export.checkpoints import Record, read_checkpoint, write_checkpoint
from edgefsl_export.embedder import Embedder
from edgefsl_export.scoring import episode_accuracy
from edgefsl_export.training import figures
from edgefsl_export.training.data import Batches, TrainingSet
from edgefsl_export.training.folder import STATE, Epoch, RunFolder
from edgefsl_export.training.learner import Hardware, Learner
from edgefsl_export.training.objectives import create_objective, start_from_means
from edgefsl_export.training.recipes import Settings, Stage, choose_recipe, plan_stages
from edgefsl_export.training.splitting import plain_samples, split_classes

log = logging.getLogger(__name__)


def train(
    backbone: Backbone,
    classes: Classes,
    settings: Settings,
    output: StrPath,
    *,
    validation: Classes | None = None,
    hardware: Hardware | None = None,
) -> Path:
    """Train `backbone` in place, or resume the same run in `output`. Return the best checkpoint's path.

    Args:
        backbone: The network, with its starting weights.
        classes: The image files of each class.
        settings: The method and its options.
        output: The run's folder.
        validation: Other classes, by which the best epoch is chosen. By default, a fifth of `classes`.
        hardware: Where to train. By default, on a GPU if there is one.
    """
    classes, validation = split_classes(classes, validation, settings.seed)
    identity = {
        "backbone": backbone.name,
        "size": backbone.preprocessing.size,
        "starting_weights": backbone.fingerprint(),
        "images": _listing(classes),
        "validation_images": _listing(validation),
        **asdict(settings),
    }
    with locked(Path(output, STATE)):
        folder = RunFolder(Path(output), identity)
        try:
            Run(backbone, classes, validation, settings, folder, hardware or Hardware.choose()).finish()
        except torch.OutOfMemoryError as error:
            raise EdgeFSLError("the GPU ran out of memory: choose a smaller --batch-size") from error
    return folder.best


def _listing(classes: Classes) -> str:
    """A digest of the images that stays the same when their folder moves."""
    entries = [(label, path.name, path.stat().st_size) for label, paths in classes.items() for path in paths]
    return hashlib.sha256(ascii(entries).encode()).hexdigest()


class Run:
    """Trains stage by stage, scores each epoch on the validation classes, and keeps the best weights."""

    def __init__(
        self,
        backbone: Backbone,
        classes: Classes,
        validation: Classes,
        settings: Settings,
        folder: RunFolder,
        hardware: Hardware,
    ) -> None:
        self._backbone, self._settings, self._folder, self._hardware = backbone, settings, folder, hardware
        self._embedder = Embedder(backbone).to(hardware.device).to(memory_format=torch.channels_last)
        self._training = TrainingSet(classes, backbone.preprocessing)
        self._base, self._novel = plain_samples(classes, validation, backbone.preprocessing)
        images = len(self._training.targets)
        recipe = choose_recipe(settings, backbone.trained, images)
        self._stages = plan_stages(settings, recipe)
        self._last_epoch = sum(stage.epochs for stage in self._stages)
        start, processor = backbone.provenance["source"], "GPU" if hardware.gpu else "CPU"
        log.info(
            "Training %s from %s, by the %s recipe, on the %s", backbone.name, start, recipe.name, processor
        )
        log.info("%d images of %d classes, and %d classes held out", images, len(classes), len(validation))

    def finish(self) -> None:
        torch.backends.cudnn.benchmark = True
        history = self._folder.history
        if history:
            log.info("Resuming after epoch %d", history[-1].number)
            self._backbone.network.load_state_dict(self._folder.network)
        else:
            self._record_epoch("none", None, {}, time.perf_counter())
        if self._backbone.trained and len(history) == 1:
            self._keep(history[0])
        first = 1
        for stage in self._stages:
            if len(history) < first + stage.epochs:
                self._run_stage(stage, first)
            first += stage.epochs
        self._report()

    def _run_stage(self, stage: Stage, first: int) -> None:
        """Run what is left of the stage whose first epoch has the number `first`."""
        hardware, history = self._hardware, self._folder.history
        torch.manual_seed(self._settings.seed)
        objective = create_objective(stage.loss, self._backbone.dimension, len(self._base.labels))
        learner = Learner(self._embedder, objective, stage, hardware)
        if len(history) > first:
            learner.restore(self._folder.learner)
        elif stage.head_from_means:
            start_from_means(objective, self._embedder.embed(self._base.pixels), self._base.targets)
        batches = Batches(self._training, stage, self._settings.flip, hardware.workers, hardware.gpu)
        for number in range(len(history), first + stage.epochs):
            started = time.perf_counter()
            random = np.random.default_rng([self._settings.seed, number])
            loss = learner.run_epoch(batches, number - first, random, f"Epoch {number}/{self._last_epoch}")
            self._record_epoch(stage.loss, loss, learner.state(), started)

    def _record_epoch(
        self, objective: str, loss: float | None, state: dict[str, Any], started: float
    ) -> None:
        number, features = len(self._folder.history), self._embedder.embed(self._novel.pixels)
        if not (np.isfinite(features).all() and math.isfinite(loss or 0)):
            raise EdgeFSLError(f"training diverged in epoch {number}: choose a lower --learning-rate")
        accuracy, interval = episode_accuracy(features, self._novel.targets)
        epoch = Epoch(number, objective, loss, accuracy, interval, time.perf_counter() - started)
        # Before the state moves on, so that a kill between the two only repeats this epoch.
        if number and self._best([*self._folder.history, epoch]) is epoch:
            self._keep(epoch)
        self._folder.save(epoch, self._backbone.network.state_dict(), state)
        if number:
            left = timedelta(seconds=round(epoch.seconds * (self._last_epoch - number)))
            log.info("Epoch %d/%d: loss %.3f, %s, %s left", number, self._last_epoch, loss, epoch.score, left)
        else:
            log.info("Before training: %s at 1 shot on the held-out classes", epoch.score)

    def _best(self, history: list[Epoch]) -> Epoch:
        """Pretrained weights compete too, so that a run never hands back worse ones."""
        return max(history if self._backbone.trained else history[1:], key=lambda epoch: epoch.accuracy)

    def _keep(self, epoch: Epoch) -> None:
        backbone = self._backbone
        training = f"{self._settings.method} on {len(self._base.labels)} classes, epoch {epoch.number}"
        provenance = backbone.provenance | {"training": training}
        record = Record(backbone.name, backbone.preprocessing, backbone.license, provenance)
        write_checkpoint(self._folder.best, backbone.network.state_dict(), record)

    def _report(self) -> None:
        folder, best = self._folder, self._best(self._folder.history)
        if best.accuracy <= folder.history[0].accuracy:
            log.warning("No epoch did better than the starting weights on the held-out classes")
        log.info("Kept epoch %d, with %s", best.number, best.score)
        read_checkpoint(folder.best).load_into(self._backbone.network, heads=())
        figures.plot_curves(folder.path / "curves.png", folder.history, best)
        base, novel = (self._embedder.embed(sample.pixels) for sample in (self._base, self._novel))
        figures.plot_features(folder.path / "tsne.png", base, novel, self._novel.targets, self._novel.labels)
        if self._stages[-1].loss != "contrastive":
            figures.plot_angles(
                folder.path / "angles.png", folder.learner["objective"]["weight"].cpu().numpy()
            )
