"""edgefsl beside PyTorch on one GPU, by the paper's protocol, with the same weights and images.

PHOTOS is a folder of at least five classes. With no GPU, the rows that need none run on the CPU, which only
checks this script.
"""

import copy
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torchvision import transforms

from benchmarks.speed.gpu_timing import Call, Timing, captured, kernel_ms, measure
from benchmarks.speed.processes import make_task
from benchmarks.speed.torch_tim import tim_adm
from edgefsl import Classifier, Encoder
from edgefsl.bench.tasks import EXAMPLES, QUERIES, SHOTS, TARGETS, WAYS, prepare_task
from edgefsl.cli.models import open_encoder
from edgefsl.cli.options import FOLDER, backend_option
from edgefsl.solvers import SolverOptions
from edgefsl_export.backbones import load_backbone
from edgefsl_export.embedder import Embedder
from edgefsl_export.reading import read_pixels

ON_GPU = torch.cuda.is_available()
DEVICE = "cuda" if ON_GPU else "cpu"
MAX_DISAGREEMENT = 0.03  # the probability that a query's two answers put on different classes, on average
FRAME_SIZE = (640, 480)

Timer = Callable[[Call], Timing]


@dataclass
class Peer:
    """A backbone in PyTorch with its defaults, and the task's images already normalised on the device."""

    network: torch.nn.Module
    inputs: Tensor
    onehot: Tensor

    @classmethod
    def load(cls, name: str, paths: list[Path], ours: Encoder | None = None) -> "Peer":
        backbone = load_backbone(name)
        if ours and backbone.fingerprint() != ours.bundle.manifest.weights:
            sys.exit(f"the {name} bundle holds other weights: run `edgefsl export --backbone {name}`")
        embedder = Embedder(backbone).to(DEVICE)
        pixels = torch.from_numpy(read_pixels(paths, backbone.preprocessing)).to(DEVICE)
        inputs = ((pixels.permute(0, 3, 1, 2) - embedder.mean) * embedder.scale).contiguous()
        return cls(embedder.network, inputs, torch.eye(WAYS)[TARGETS].to(DEVICE))

    def embed(self, inputs: Tensor) -> Tensor:
        return torch.nn.functional.normalize(self.network(inputs).float())

    def solve(self, features: Tensor, iterations: int) -> Tensor:
        return tim_adm(features[:EXAMPLES], self.onehot, features[EXAMPLES:], iterations)

    def run(self, iterations: int) -> Tensor:
        return self.solve(self.embed(self.inputs), iterations)

    def compiled(self, iterations: int) -> Callable[[], Tensor]:
        network = copy.deepcopy(self.network).half().to(memory_format=torch.channels_last)
        half = Peer(network, self.inputs.half().contiguous(memory_format=torch.channels_last), self.onehot)
        return partial(torch.compile(half.run, mode="reduce-overhead"), iterations)


def to_host(function: Callable[..., Tensor], *arguments: object) -> Call:
    return lambda: function(*arguments).cpu().numpy()


def paper(iterations: int) -> SolverOptions:
    return SolverOptions(prior="uniform", iterations=iterations)


class Row(NamedTuple):
    against: str
    theirs: Timing
    ours: Timing
    same_network: bool = True

    @property
    def disagreement(self) -> float:
        return np.abs(self.theirs.answer - self.ours.answer).sum(axis=-1).mean() / 2 * self.same_network

    def show(self, theirs_ms: float, ours_ms: float) -> None:
        print(
            f"{self.against:44} {theirs_ms:9.3f} / {ours_ms:8.3f} ms = {theirs_ms / ours_ms:6.1f}×",
            flush=True,
        )


def our_task(encoder: Encoder, paths: list[Path], options: SolverOptions):
    manifest = encoder.bundle.manifest
    return prepare_task(encoder.backend, manifest, read_pixels(paths, manifest.preprocessing), options)


def whole_task(timer: Timer, encoder: Encoder, paths: list[Path]) -> Iterator[Row]:
    task, default = (our_task(encoder, paths, options) for options in (paper(10), SolverOptions()))
    print(f"{encoder.backend.description}; solved by {task.solved_by}")
    whole = timer(lambda: default.run().probabilities).wall_ms
    estimating = timer(partial(default.solve, SolverOptions(iterations=0))).wall_ms
    print(f"the default prior: {whole:.3f} ms a task, {estimating / whole:.1%} of it to estimate")

    ours = timer(lambda: task.run().probabilities)
    baseline, peer = Peer.load("spta-resnet18", paths), Peer.load("spta-mobilenet", paths, encoder)
    yield Row("eager ResNet-18, 150 iterations", timer(to_host(baseline.run, 150)), ours, same_network=False)
    yield Row("eager, the same network and iterations", timer(to_host(peer.run, 10)), ours)
    if ON_GPU:
        yield Row("FP16 torch.compile with CUDA graphs", timer(to_host(peer.compiled(10))), ours)


def solver_alone(timer: Timer, encoder: Encoder, peer: Peer, paths: list[Path]) -> Iterator[Row]:
    """On a trained network's features, whose answers are far from even and so worth comparing."""
    task = our_task(encoder, paths, paper(10))
    task.run()
    features = peer.embed(peer.inputs)
    for iterations in 10, 150:
        name, theirs = f"the solver, {iterations} iterations", partial(peer.solve, features, iterations)
        ours = timer(partial(task.solve, paper(iterations)))
        yield Row(f"{name}, eager", timer(to_host(theirs)), ours)
        if ON_GPU:
            yield Row(f"{name}, in a CUDA graph", timer(to_host(captured(theirs))), ours)


def one_frame(timer: Timer, encoder: Encoder, peer: Peer, support: Path, image: Path) -> Iterator[Row]:
    """From an RGB array on the host to its label. PyTorch takes the nearest class mean."""
    frame = np.asarray(Image.open(image).convert("RGB").resize(FRAME_SIZE))
    settings = encoder.bundle.manifest.preprocessing
    resize = transforms.Resize((settings.size,) * 2, transforms.InterpolationMode(settings.interpolation))
    prepare = transforms.Compose(
        [resize, transforms.ToTensor(), transforms.Normalize(settings.mean, settings.std)]
    )
    means = peer.onehot.T @ peer.embed(peer.inputs[:EXAMPLES]) / SHOTS
    classifier, labels = Classifier.from_folder(support, encoder), np.eye(WAYS)

    def theirs() -> np.ndarray:
        features = peer.embed(prepare(Image.fromarray(frame))[None].to(DEVICE))
        return labels[(features - means).square().sum(dim=1).argmin().item()]

    def ours() -> np.ndarray:
        (prediction,) = classifier.predict(frame, alone=True)
        return labels[classifier.classes.index(prediction.label)]

    yield Row("one camera frame to its label, eager", timer(theirs), timer(ours))


@click.command(help=__doc__)
@click.argument("photos", type=FOLDER)
@click.option("--runs", type=click.IntRange(min=1), default=100)
@click.option("--warmup", type=click.IntRange(min=0), default=100)
@backend_option
def main(photos: Path, runs: int, warmup: int, backend: str) -> None:
    torch.set_grad_enabled(False)
    timer = partial(measure, runs=runs, warmup=warmup)
    print(f"PyTorch {torch.__version__} on {torch.cuda.get_device_name() if ON_GPU else 'the CPU'}")
    with tempfile.TemporaryDirectory() as scratch:
        support, query = make_task(photos, Path(scratch), WAYS, SHOTS, QUERIES)
        paths = [*sorted(support.glob("*/*")), *sorted(query.iterdir())]
        small, trained = (open_encoder(name, backend) for name in ("spta-mobilenet", "mobilenet"))
        if small.backend.on_gpu != ON_GPU:
            sys.exit("only one of edgefsl and PyTorch is on the GPU, so the times would not compare")
        peer, rows = Peer.load("mobilenet", paths, trained), []
        for row in chain(
            solver_alone(timer, trained, peer, paths),
            one_frame(timer, trained, peer, support, paths[0]),
            whole_task(timer, small, paths),
        ):
            row.show(row.theirs.wall_ms, row.ours.wall_ms)
            rows.append(row)
    if ON_GPU:
        print("Inside kernels alone:")
        for row in rows:
            if (theirs := kernel_ms(row.theirs.call)) and (ours := kernel_ms(row.ours.call)):
                row.show(theirs, ours)
    for row in rows:
        if not row.disagreement <= MAX_DISAGREEMENT:
            sys.exit(
                f"{row.against}: the answers differ by {row.disagreement:.3f}, so the times do not compare"
            )


if __name__ == "__main__":
    main()
