"""Accuracy in every 5-way mix, as a mean over the sets, beside easyfsl's methods on the same features.

easyfsl solves one episode at a time, so it gets only the first few, and is paired with prototypes on those.
"""

import numpy as np
from tabulate import tabulate

from benchmarks.accuracy.cases import FIVE_WAY, Case
from benchmarks.accuracy.pools import Pool, load_pools, parser
from edgefsl.evaluation.episodes import Episodes
from edgefsl.evaluation.metrics import AccuracyScores, Estimate, Tally
from edgefsl.evaluation.solving import EpisodeSolver
from edgefsl.solvers import SolverOptions

OURS = {
    "prototype": SolverOptions("prototype"),
    "default": SolverOptions(),
    "paper": SolverOptions(prior="uniform"),
}
PEERS = ("TIM", "PTMAP", "LaplacianShot")


def own_scores(pool: Pool, solver: EpisodeSolver, case: Case, episodes: int) -> dict[str, AccuracyScores]:
    tallies = {name: Tally(pool.labels.max() + 1) for name in OURS}
    for batch in case.draw(pool, episodes, seed=0):
        for name, tally in tallies.items():
            tally.add(batch, solver.solve(batch, OURS[name]))
    return {name: tally.scores() for name, tally in tallies.items()}


def peer_answers(name: str, pool: Pool, batch: Episodes) -> np.ndarray:
    """With easyfsl's own defaults."""
    import easyfsl.methods
    import torch

    answers = []
    for row in batch.indices:
        support, queries = torch.from_numpy(pool.features[row]).tensor_split([len(batch.targets)])
        method = getattr(easyfsl.methods, name)()
        method.process_support_set(support, torch.from_numpy(batch.targets))
        answers.append(method(queries).argmax(1).numpy())
    return np.array(answers)


def peer_gains(pool: Pool, solver: EpisodeSolver, case: Case, episodes: int) -> np.ndarray:
    """(episodes, peers)"""
    batch = next(case.draw(pool, episodes, seed=0))
    prototypes = (solver.solve(batch, OURS["prototype"]).argmax(axis=1) == batch.truth).mean(axis=1)
    return np.transpose(
        [(peer_answers(name, pool, batch) == batch.truth).mean(axis=1) - prototypes for name in PEERS]
    )


def main() -> None:
    arguments = parser(__doc__, episodes=2000)
    arguments.add_argument("--peer-episodes", type=int, default=60, help="0 leaves easyfsl out")
    options = arguments.parse_args()
    solvers = {pool: EpisodeSolver(pool.features) for pool in load_pools(options)}
    rows = []
    for case in FIVE_WAY:
        found = [own_scores(*each, case, options.episodes) for each in solvers.items()]
        base, ours, paper = (np.mean([scores[name].accuracy.mean for scores in found]) for name in OURS)
        defaults = [scores["default"] for scores in found]
        calibration = np.mean([scores.calibration_error for scores in defaults])
        kept_errors = (1 - np.mean([scores.confident_accuracy for scores in defaults])) / (1 - ours)
        rows.append(
            [case, f"{100 * base:.1f}", f"{100 * (ours - base):+.2f}", f"{100 * (paper - base):+.1f}"]
        )
        by_set = np.mean(
            [(1 - scores.confident_accuracy) / (1 - scores.accuracy.mean) for scores in defaults]
        )
        rows[-1] += [f"{calibration:.3f}", f"{by_set:.2f}", f"{kept_errors:.2f}"]
        if options.peer_episodes and case.mix != "single":  # LaplacianShot needs three queries
            gains = np.concatenate(
                [peer_gains(*each, case, options.peer_episodes) for each in solvers.items()]
            )
            rows[-1] += ["{:+.1f} ± {:.1f}".format(*Estimate.of(100 * column)) for column in gains.T]
    headers = ["case", *OURS, "ECE", "surest 4/5: mean error ratio", "ratio of mean errors", *PEERS]
    print(tabulate(rows, headers, disable_numparse=True))


if __name__ == "__main__":
    main()
