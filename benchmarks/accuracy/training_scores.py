"""Score the checkpoints of training_runs.py on unseen classes: `training_scores.py OMNIGLOT WORK OTHER...`.

Each OTHER is a folder of classes from another field.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from tabulate import tabulate

from benchmarks.accuracy.training_runs import RUNS
from edgefsl import Encoder
from edgefsl.evaluation.accuracy import evaluate
from edgefsl.evaluation.episodes import Protocol, draw_episodes
from edgefsl.evaluation.metrics import Estimate
from edgefsl.images.datasets import Classes, flatten, labelled_images
from edgefsl.solvers import SolverOptions
from edgefsl.solvers.prototype import SCALE
from edgefsl.solvers.task import GramTask
from edgefsl.solvers.tim_adm import tim_adm
from edgefsl_export import export_bundle
from edgefsl_export.training.figures import head_angles

PROTOCOLS = [Protocol(shots=1), Protocol(shots=5)]
STARTS = {
    "hub weights, 224 px": ("mobilenet-small", 224),
    "hub weights, 64 px": ("mobilenet-small", 64),
    "untrained": ("spta-resnet10", 28),
}
COMPARED = ("scratch-softmax-0", "scratch-supcon")


def embed(bundle: Path, classes: Classes) -> tuple[np.ndarray, np.ndarray]:
    paths, targets = flatten(classes)
    with Encoder(bundle, "cpu") as encoder:
        return encoder.embed(paths), targets


def shown(estimate: Estimate) -> str:
    return f"{100 * estimate.mean:.2f} ± {100 * estimate.interval:.2f}"


def scores(features: np.ndarray, targets: np.ndarray, options: SolverOptions) -> list[str]:
    return [shown(result.scores.accuracy) for result in evaluate(features, targets, PROTOCOLS, [options])]


def scores_from_class_means(features: np.ndarray, targets: np.ndarray, iterations: int) -> list[str]:
    """TIM-ADM without prototype estimation, which the product has no option for."""
    gram, results = features @ features.T, []
    for protocol in PROTOCOLS:
        accuracies = []
        for episodes in draw_episodes(targets, protocol):
            task = GramTask.drawn(gram, episodes.indices, episodes.targets)
            weights = tim_adm(task, task.class_means(), None, SolverOptions(iterations=iterations), SCALE)
            answers = task.logits(weights).argmax(axis=1)
            accuracies.append((answers == episodes.truth).mean(axis=1))
        results.append(shown(Estimate.of(np.concatenate(accuracies))))
    return results


def mean_angle(run: Path) -> str:
    if not run.is_dir():
        return ""
    head = torch.load(run / "state.pt", weights_only=True)["learner"]["objective"]["weight"]
    return f"{head_angles(head.numpy()).mean():.1f}"


def report(bundles: dict[str, Path], unseen: Classes, others: list[Path], work: Path) -> None:
    means, paper = SolverOptions("prototype"), SolverOptions(prior="uniform")
    embedded = {name: embed(bundle, unseen) for name, bundle in bundles.items()}
    rows = [[name, *scores(*embedded[name], means), mean_angle(work / name)] for name in bundles]
    print(tabulate(rows, ["class means", "1-shot", "5-shot", "head's mean angle"]), end="\n\n", flush=True)

    rows = []
    for name in COMPARED:
        for steps in (10, 150):
            options = SolverOptions(prior="uniform", iterations=steps)
            rows.append([name, "no", steps, *scores_from_class_means(*embedded[name], steps)])
            rows.append([name, "yes", steps, *scores(*embedded[name], options)])
    print(tabulate(rows, ["TIM-ADM", "estimation", "iterations", "1-shot", "5-shot"]), end="\n\n", flush=True)

    rows = [
        [folder.name, name, *scores(*embed(bundles[name], labelled_images(folder)), paper)]
        for folder in others
        for name in ("untrained", *COMPARED)
    ]
    print(tabulate(rows, ["across domains", "", "1-shot", "5-shot"]))


data, work, *others = map(Path, sys.argv[1:])
with tempfile.TemporaryDirectory() as scratch:
    bundles = {
        name: export_bundle(backbone, Path(scratch, name), size=size)
        for name, (backbone, size) in STARTS.items()
    }
    for name in RUNS:
        bundles[name] = export_bundle(None, Path(scratch, name), checkpoint=work / name / "best.safetensors")
    report(bundles, labelled_images(data, work / "test.csv"), others, work)
