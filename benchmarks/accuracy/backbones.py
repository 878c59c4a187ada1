"""Each backbone's accuracy, as a mean over the sets, against its latency on this machine."""

import numpy as np
from tabulate import tabulate

from benchmarks.accuracy.pools import Pool, load_pools, parser
from edgefsl import Encoder
from edgefsl.bench.latency import measure_latency
from edgefsl.evaluation.accuracy import evaluate
from edgefsl.evaluation.episodes import Protocol
from edgefsl.reporting.plots import figure
from edgefsl.solvers import SolverOptions

SHOTS = (1, 5)


def accuracies(pool: Pool, episodes: int) -> list[float]:
    protocols = [Protocol(shots=shots, mix="dirichlet", episodes=episodes) for shots in SHOTS]
    results = evaluate(pool.features[: len(pool.labels)], pool.labels, protocols, [SolverOptions()])
    return [100 * result.scores.accuracy.mean for result in results]


def plot(rows: list[list], runtime: str, path: str) -> None:
    names, milliseconds, *columns = zip(*rows, strict=True)
    with figure(path, figsize=(6.4, 3.6)) as drawing:
        axes = drawing.subplots()
        for shots, column in zip(SHOTS, columns, strict=True):
            axes.semilogx(milliseconds, column, "o", label=f"{shots}-shot")
        for name, x, *ys in zip(names, milliseconds, *columns, strict=True):
            axes.vlines(x, min(ys), max(ys), color="0.85", zorder=0)
            axes.text(x, np.mean(ys), name, rotation=90, ha="right", va="center", size=9)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.set(xlabel=f"ms for 100 images: {runtime}", ylabel="5-way accuracy, %")
        axes.margins(0.12)
        axes.legend()


def main() -> None:
    arguments = parser(__doc__, episodes=1000)
    arguments.add_argument("--plot", default="docs/reference/backbones.png")
    options = arguments.parse_args()
    pools, rows = load_pools(options), []
    for model in options.models:
        with Encoder(model) as encoder:
            latency = measure_latency(encoder, SolverOptions(), runs=10, warmup=2)
        means = np.mean([accuracies(pool, options.episodes) for pool in pools if pool.model == model], axis=0)
        rows.append([model, latency.p50_ms, *means])
    print(tabulate(rows, ["backbone", "ms", *(f"{shots}-shot" for shots in SHOTS)], floatfmt=".1f"))
    plot(rows, latency.runtime, options.plot)


if __name__ == "__main__":
    main()
