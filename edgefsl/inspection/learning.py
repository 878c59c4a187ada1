"""Choosing the good examples to learn from: a sample, the others that it would fail, and no outliers."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from edgefsl.backends.patch_graph import PatchEncoder
from edgefsl.inspection.learner import Learner
from edgefsl.inspection.matches import PEAK_PATCH, Matches
from edgefsl.inspection.references import References
from edgefsl.inspection.spread import strangeness
from edgefsl.locating.crop import Crop
from edgefsl.solvers.calibration import MAX_BAD_SHARE
from edgefsl.solvers.novelty import FALSE_REJECTS

MIN_SAMPLE, MAX_SAMPLE = 10, 32  # examples, whose pixels and patches are held in memory
SAMPLE_PIXELS = 2**23  # in all, which makes the sample smaller at a high resolution
MIN_JURY = 5  # examples: among fewer, none can be called an outlier
GROSS = 2  # the strangeness beyond which an example is far, however many others are
SECOND_GAIN = 1.5  # the factor by which an example of the same kind lowers a score, at least
SAME_KIND = 0.25  # of the squared distance to the example that is least like it overall


def learn(
    graph: PatchEncoder, good: Sequence[Crop], empty: Sequence[Crop], resolution: int, progress: bool
) -> References:
    """Learn from `good` parts, in bounded memory. The order of `good` must say nothing about them."""
    learner_of = partial(Learner, graph, good, empty, resolution, progress)
    count = min(max(SAMPLE_PIXELS // resolution**2, MIN_SAMPLE), MAX_SAMPLE, len(good))
    learner = learner_of(list(range(count)))
    references = learner.references()
    if extra := _failing(learner, references, range(count, len(good)))[:count]:
        references = learner.references(extra)
    if not (outliers := _outliers(learner, references)):
        return references
    # They had a say in the alignment and the normalisation too, so all is learnt again.
    learner = learner_of([row for row in range(count) if row not in outliers])
    return replace(learner.references([row for row in extra if row not in outliers]), outliers=outliers)


def _failing(learner: Learner, references: References, rows: Sequence[int]) -> list[int]:
    """Those of `rows` that have something to add, the worst first."""
    # An example that is like a far one must join it, so that neither is an outlier.
    far = np.array(references.rows)[_are_far(references)].tolist()
    found = learner.each(lambda row: learner.match(references.search, row, far), rows)
    scores = np.array([match.scores[0] for match in found])
    threshold = references.spread.threshold(FALSE_REJECTS)
    return [rows[index] for index in np.argsort(-scores, kind="stable") if scores[index] > threshold]


def _outliers(learner: Learner, references: References) -> list[int]:
    """The examples that are far from every other, and farther than kinds of good part are from each other."""
    rows, good, are_far = np.array(references.rows), references.good, _are_far(references)
    if not are_far.any():
        return []

    def matches(tests: list[tuple[int, list[int]]]) -> Matches:
        return Matches.concatenate(learner.each(lambda test: learner.match(references.search, *test), tests))

    # Matched without its look-alikes, an ordinary example scores as the only one of its kind would.
    ordinary, overall = rows[~are_far], good.overall[~are_far]
    distances = [np.square(overall - own).sum(axis=1) for own in overall[:MIN_SAMPLE]]
    kinds = [ordinary[each <= SAME_KIND * each.max()].tolist() for each in distances]
    is_no_kind = strangeness(good[are_far], matches(list(zip(ordinary.tolist(), kinds, strict=False)))) > 1

    # A far example has a second like it if it scores much worse without the likeliest ones: the other far
    # examples, and the ordinary one whose worst spot is most like its own.
    far, spots = rows[are_far].tolist(), good.unit(PEAK_PATCH)
    closest = ordinary[(spots[are_far] @ spots[~are_far].T).argmax(axis=1)].tolist()
    unaided = matches([(row, [*far, other]) for row, other in zip(far, closest, strict=True)]).scores
    is_alone = np.exp(unaided - good.scores[are_far]) < SECOND_GAIN
    return sorted(rows[are_far][is_no_kind & is_alone].tolist())


def _are_far(references: References) -> np.ndarray:
    good = references.good
    distances = references.strangeness * (len(good) >= MIN_JURY)
    # Many examples that are only just far are the way that good parts vary.
    is_tail = np.sum((distances > 1) & (distances <= GROSS)) > max(MAX_BAD_SHARE * len(good), 1)
    return distances > (GROSS if is_tail else 1)
