"""Labelling from nothing: the labels that `Pool.questions` saves, and how well groups find classes."""

import numpy as np

from benchmarks.accuracy import pools
from edgefsl.cli.output import table
from edgefsl.labelling.pool import Pool
from edgefsl.solvers.ridge import ridge_classifier
from edgefsl.solvers.task import one_hot

SIZES = np.geomspace(44, 4, 8).round().astype(int)  # unlabelled images of each class
TEST_IMAGES = 12  # of each class, outside the pool
BUDGETS = (12, 24)
SHOTS, UNLABELLED = 5, 20


def draw(labels: np.ndarray, random: np.random.Generator) -> list[np.ndarray]:
    """The shuffled rows of each of up to eight classes."""
    classes = random.permutation(labels.max() + 1)[: len(SIZES)]
    return [random.permutation(np.flatnonzero(labels == chosen)) for chosen in classes]


def accuracy(images: pools.Pool, labelled: np.ndarray, test: np.ndarray) -> float:
    classes, targets = np.unique(images.labels[labelled], return_inverse=True)
    classifier = ridge_classifier(images.features[labelled], one_hot(targets))
    probabilities = classifier.probabilities(images.features[test])
    return float(np.mean(classes[probabilities.argmax(axis=1)] == images.labels[test]))


def from_nothing(images: pools.Pool, random: np.random.Generator) -> list[float]:
    """The groups' purity, the accuracy at each budget of questions, then at every number of random labels."""
    drawn = draw(images.labels, random)
    test = np.concatenate([rows[:TEST_IMAGES] for rows in drawn])
    parts = [rows[TEST_IMAGES:][:size] for rows, size in zip(drawn, SIZES, strict=False)]
    rows = random.permutation(np.concatenate(parts))
    pool, truth = Pool(images.features[rows]), images.labels[rows]
    labels: list[str | None] = [None] * len(rows)
    purity = sum(np.bincount(truth[group.members]).max() for group in pool.groups(labels)) / len(rows)
    asked: list[int] = []
    for _ in range(max(BUDGETS)):
        asked += pool.questions(labels)
        labels[asked[-1]] = str(truth[asked[-1]])
    guided = [accuracy(images, rows[asked[:budget]], test) for budget in BUDGETS]
    return [purity, *guided, *(accuracy(images, rows[:count], test) for count in range(1, SIZES.sum() + 1))]


def new_class(images: pools.Pool, random: np.random.Generator) -> list[float]:
    """Whether an untaught class got a new group, and how many new groups are mostly of taught classes."""
    untaught, *taught = draw(images.labels, random)
    examples = np.concatenate([rows[-SHOTS:] for rows in taught])
    rows = np.concatenate([examples, *(rows[:UNLABELLED] for rows in (untaught, *taught))])
    labels = [str(images.labels[row]) if place < len(examples) else None for place, row in enumerate(rows)]
    groups = [group for group in Pool(images.features[rows]).groups(labels) if group.label is None]
    right = [np.isin(rows[group.members], untaught).mean() > 0.5 for group in groups]
    return [any(right), len(right) - sum(right)]


def main() -> None:
    arguments = pools.parser(__doc__, episodes=50).parse_args()
    lines = []
    for images in pools.load_pools(arguments):
        random = np.random.default_rng(1)
        purity, *scores = np.mean([from_nothing(images, random) for _ in range(arguments.episodes)], axis=0)
        found, false = np.mean([new_class(images, random) for _ in range(arguments.episodes)], axis=0)
        line, at_random = [images.model, images.name], np.array(scores[len(BUDGETS) :])
        for budget, guided in zip(BUDGETS, scores, strict=False):
            needed = np.argmax(at_random >= guided) + 1 if at_random.max() >= guided else "all"
            line += [f"{guided:.1%} / {at_random[budget - 1]:.1%}", str(needed)]
        lines.append([*line, f"{purity:.0%}", f"{found:.0%}", f"{false:.1f}"])
    budgets = [text for budget in BUDGETS for text in (f"{budget} labels: asked / random", "random needs")]
    print(table(lines, ["model", "set", *budgets, "purity", "new class found", "false new groups"]))


if __name__ == "__main__":
    main()
