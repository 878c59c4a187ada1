import numpy as np
import pytest
from clusters import clusters

from edgefsl.evaluation import solving
from edgefsl.evaluation.accuracy import evaluate
from edgefsl.evaluation.episodes import Episodes, Protocol, draw_episodes
from edgefsl.evaluation.metrics import Tally
from edgefsl.solvers import SolverOptions, solve_task

SOLVERS = [
    SolverOptions(),
    SolverOptions(prior="uniform", iterations=100, tolerance=0.01),
    SolverOptions("prototype"),
    SolverOptions("tim-gd", iterations=30, tolerance=0.0008),
    SolverOptions("cosine", iterations=10, tolerance=0.001),
]


@pytest.mark.parametrize("options", SOLVERS, ids=str)
@pytest.mark.parametrize(("queries", "max_pooled"), [(6, 0), (6, 1000), (180, 1000)])
def test_a_batch_gives_what_each_episode_gives_alone(options, queries, max_pooled, monkeypatch):
    monkeypatch.setattr(solving, "MAX_POOLED", max_pooled)
    monkeypatch.setattr(solving, "NUMBERS_PER_BATCH", 4000)
    features, labels = clusters([190] * 4)
    (episodes,) = draw_episodes(labels, Protocol(3, 2, queries, "dirichlet", episodes=9))
    batched = solving.EpisodeSolver(features).solve(episodes, options)
    for indices, found in zip(episodes.indices, batched, strict=True):
        alone = solve_task(features[indices[:6]], episodes.targets, features[indices[6:]], options)
        np.testing.assert_allclose(found.T, alone, atol=1e-3)


def test_scores_worked_by_hand():
    truth = np.array([[0, 0, 0, 0, 1], [1, 1, 1, 1, 1]])
    first = np.array([[0.9, 0.9, 0.9, 0.9, 0.55], [0.1, 0.1, 0.1, 0.1, 0.45]])
    tally = Tally(3)
    tally.add(Episodes(None, None, truth, np.array([[2, 0], [0, 1]])), np.stack([first, 1 - first], axis=1))
    scores = tally.scores()
    assert scores.accuracy == pytest.approx((0.9, 1.96 * 0.1))
    assert scores.recall == pytest.approx((0.75, 1.96 * 0.25))
    assert scores.calibration_error == pytest.approx(0.8 * 0.1 + 0.2 * 0.05)
    assert scores.confident_accuracy == 1
    assert scores.confusion.tolist() == [[0, 0, 1], [0, 5, 0], [0, 0, 4]]


def test_features_without_classes_score_chance():
    features, _ = clusters([600])
    (result,) = evaluate(features, np.arange(600) % 20, [Protocol(shots=5, episodes=300)], SOLVERS[:1])
    assert result.scores.accuracy.mean == pytest.approx(0.2, abs=0.015)
