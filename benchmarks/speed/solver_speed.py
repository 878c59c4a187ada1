"""The paper's solver on the CPU against the same formulas in PyTorch, with the answers checked."""

import time
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from tabulate import tabulate

from benchmarks.accuracy.pools import Pool, load_pools, parser
from benchmarks.speed.torch_tim import tim_adm
from edgefsl import solve
from edgefsl.evaluation.accuracy import evaluate
from edgefsl.evaluation.episodes import Protocol, draw_episodes
from edgefsl.solvers import SolverOptions

ROUNDS = 7
TORCH_BATCH = 10  # episodes; larger batches leave the cache, and are slower
ONEHOT = torch.eye(5).repeat_interleave(5, dim=0)


def timed(function: Callable[[], object], repeats: int, rounds: int) -> tuple[float, object]:
    """The best round's processor milliseconds a call, and the answer."""
    best = np.inf
    for _ in range(rounds):
        start = time.process_time()
        for _ in range(repeats):
            answer = function()
        best = min(best, (time.process_time() - start) / repeats)
    return 1000 * best, answer


def one_task(pool: Pool, iterations: int) -> list:
    episodes = next(draw_episodes(pool.labels, Protocol(shots=5, episodes=2)))
    support, queries = np.split(pool.features[episodes.indices[0]], [25])
    plain = partial(tim_adm, torch.from_numpy(support), ONEHOT, torch.from_numpy(queries), iterations)
    ours = partial(solve, support, episodes.targets, queries, iterations=iterations)
    repeats = 2000 // iterations
    theirs_ms, expected = timed(plain, repeats, ROUNDS)
    ours_ms, found = timed(partial(ours, prior="uniform"), repeats, ROUNDS)
    np.testing.assert_allclose(found, expected, atol=1e-3)
    return [
        f"one task, {iterations} iterations",
        theirs_ms,
        ours_ms,
        theirs_ms / ours_ms,
        timed(ours, repeats, ROUNDS)[0],
    ]


def many_episodes(pool: Pool, count: int) -> list:
    protocol = Protocol(shots=5, episodes=count)
    features = pool.features[: len(pool.labels)]

    def plain() -> float:
        right = []
        for episodes in draw_episodes(pool.labels, protocol):
            batches = torch.from_numpy(episodes.indices).split(TORCH_BATCH)
            tasks = (torch.from_numpy(features)[batch] for batch in batches)
            answers = [tim_adm(task[:, :25], ONEHOT, task[:, 25:], 10).argmax(-1) for task in tasks]
            right.append(torch.cat(answers).numpy() == episodes.truth)
        return np.concatenate(right).mean()

    def ours(prior: str) -> float:
        (result,) = evaluate(features, pool.labels, [protocol], [SolverOptions(prior=prior)])
        return result.scores.accuracy.mean

    theirs_ms, expected = timed(plain, 1, 1)
    ours_ms, found = timed(partial(ours, "uniform"), 1, 1)
    np.testing.assert_allclose(found, expected, atol=1e-4)
    default_ms, _ = timed(partial(ours, "estimated"), 1, 1)
    return [f"{count:,} episodes, 10 iterations", theirs_ms, ours_ms, theirs_ms / ours_ms, default_ms]


def main() -> None:
    options = parser(__doc__, episodes=10_000).parse_args()
    for pool in load_pools(options):
        rows = [one_task(pool, 10), one_task(pool, 150), many_episodes(pool, options.episodes)]
        headers = [f"{pool.model} {pool.name}", "PyTorch ms", "edgefsl ms", "ratio", "default prior ms"]
        print(tabulate(rows, headers, floatfmt=".2f"))


if __name__ == "__main__":
    main()
