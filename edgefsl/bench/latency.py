"""Latency by the paper's protocol: the time of one task, split into its three stages."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from time import perf_counter

import numpy as np

from edgefsl._util.progress import progress_bar
from edgefsl.bench.energy import Energy, measure_energy
from edgefsl.bench.tasks import IMAGES, prepare_task, task_pixels
from edgefsl.encoder import Encoder
from edgefsl.errors import BackendError
from edgefsl.solvers import SolverOptions

# The paper's baseline, then its fastest setting.
PAPER_COMPARISON = {
    "spta-resnet18": SolverOptions(prior="uniform", iterations=150),
    "spta-mobilenet": SolverOptions(prior="uniform", iterations=10),
}
SPLIT_RUNS = 15
STAGES = {name: f"{name.replace(' ', '_')}_ms" for name in ("features", "prototype estimation", "adaptation")}


@dataclass(frozen=True)
class Latency:
    """One model's figures. The three stages are means, and add up to `mean_ms`."""

    model: str
    size: int
    backend: str
    precision: str
    runtime: str
    solver: str
    prior: str
    iterations: int
    solved_by: str
    features_ms: float
    prototype_estimation_ms: float
    adaptation_ms: float
    mean_ms: float
    p50_ms: float
    p95_ms: float
    images_per_second: float
    gpu_buffers_mb: float | None
    energy: Energy | None

    def rows(self) -> Iterator[tuple[str, str]]:
        """The figures as rows of a table."""
        yield "back end", self.runtime
        yield "images", f"{self.size} px"
        prior = f", {self.prior} prior" if SolverOptions(self.solver).takes_prior else ""
        yield "solver", f"{self.solver}{prior}, {self.iterations} iterations"
        yield "solved by", self.solved_by
        for name, field in (STAGES | {"mean": "mean_ms", "p50": "p50_ms", "p95": "p95_ms"}).items():
            yield name, f"{getattr(self, field):.3f} ms"
        yield "images a second", f"{self.images_per_second:,.0f}"
        if self.gpu_buffers_mb:
            yield "GPU buffers", f"{self.gpu_buffers_mb:.0f} MB"
        if self.energy:
            yield from self.energy.rows()


def measure_latency(
    encoder: Encoder, options: SolverOptions, images: Sequence[Path] = (), *, runs: int, warmup: int
) -> Latency:
    """Time the task `runs` times, after `warmup` untimed runs. With no `images`, its pixels are random."""
    backend, manifest = encoder.backend, encoder.bundle.manifest
    task = prepare_task(backend, manifest, task_pixels(manifest, images), options)
    times = []
    for _ in progress_bar(range(warmup + runs), description=f"Timing {manifest.name}"):
        start = perf_counter()
        run = task.run()  # returns with the answer on the host, so no work is left on the GPU
        times.append((1000 * (perf_counter() - start), run.features_ms))
    if not np.isfinite(run.probabilities).all():
        raise BackendError(f"{backend.description} gave answers that are NaN or infinite")

    totals, features = np.array(times[warmup:]).T
    solver_ms = float((totals - features).mean())
    estimation_ms = solver_ms * _share_before_iterations(task.solve, options)
    buffer_bytes = getattr(backend, "buffer_bytes", None)
    return Latency(
        model=manifest.name,
        size=manifest.preprocessing.size,
        backend=backend.name,
        precision=backend.precision,
        runtime=backend.description,
        solver=options.solver,
        prior=options.prior,
        iterations=options.steps,
        solved_by=task.solved_by,
        features_ms=float(features.mean()),
        prototype_estimation_ms=estimation_ms,
        adaptation_ms=solver_ms - estimation_ms,
        mean_ms=float(totals.mean()),
        p50_ms=float(np.percentile(totals, 50)),
        p95_ms=float(np.percentile(totals, 95)),
        images_per_second=float(1000 * IMAGES / totals.mean()),
        gpu_buffers_mb=buffer_bytes and buffer_bytes / 1e6,
        energy=measure_energy(task.run),
    )


def _share_before_iterations(solve: Callable[[SolverOptions], object], options: SolverOptions) -> float:
    """Estimation's share of the solver's time. One kernel runs both stages, so time it at 0 iterations."""
    if not options.steps:
        return 1.0

    def seconds(options: SolverOptions) -> float:
        start = perf_counter()
        solve(options)
        return perf_counter() - start

    pairs = [(seconds(replace(options, iterations=0)), seconds(options)) for _ in range(SPLIT_RUNS)]
    without, whole = np.median(pairs, axis=0)
    return min(float(without / whole), 1.0)
