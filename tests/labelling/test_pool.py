import numpy as np
import pytest
from clusters import clusters
from hypothesis import given
from hypothesis import strategies as st

from edgefsl.errors import InputError
from edgefsl.images.datasets import flatten, labelled_images
from edgefsl.labelling.pool import Pool

UNEVEN = [60, 30, 15, 8, 5]


def labels_of(kinds, rows):
    return [str(kind) if row in rows else None for row, kind in enumerate(kinds)]


def first_of_each(kinds, count, leave_out=None):
    return {row for kind in set(kinds) - {leave_out} for row in np.flatnonzero(kinds == kind)[:count]}


@pytest.mark.parametrize("counts", [[40, 30, 15, 10], [1200, 600, 40]])
def test_each_kind_is_a_group(counts):
    features, kinds = clusters(counts, noise=0.5)
    groups = Pool(features).groups([None] * len(kinds))
    assert [sorted(group.members) for group in groups] == [
        np.flatnonzero(kinds == kind).tolist() for kind in range(len(counts))
    ]


def test_the_first_questions_meet_every_kind_however_rare():
    features, kinds = clusters(UNEVEN, noise=0.7)
    pool, asked = Pool(features), []
    for _ in UNEVEN:
        asked += pool.questions(labels_of(kinds, asked))
    assert sorted(kinds[asked]) == sorted(kinds[pool.questions([None] * len(kinds), 5)]) == [0, 1, 2, 3, 4]
    assert pool.guesses(labels_of(kinds, asked)) == [str(kind) for kind in kinds]


def test_a_kind_with_no_examples_is_the_only_new_group():
    features, kinds = clusters(UNEVEN, dimension=512, noise=0.7)
    new, *known = Pool(features).groups(labels_of(kinds, first_of_each(kinds, 3, leave_out=2)))
    assert (new.label, sorted(new.members)) == (None, np.flatnonzero(kinds == 2).tolist())
    assert [group.label for group in known] == ["0", "1", "3", "4"]


def test_more_of_a_known_kind_is_not_new():
    features, kinds = clusters([100], dimension=512)
    assert [group.label for group in Pool(features).groups(labels_of(kinds, {0, 1, 2}))] == ["0"]


@given(labels=st.lists(st.sampled_from([None, None, "a", "b"]), max_size=20), distinct=st.integers(1, 20))
def test_any_pool_is_covered_once_even_if_tiny_or_all_copies(labels, distinct):
    pool = Pool(clusters([20])[0][np.arange(len(labels)) % distinct])
    unlabelled = [row for row, label in enumerate(labels) if label is None]
    assert sorted(row for group in pool.groups(labels) for row in group.members) == unlabelled
    assert sorted(pool.questions(labels, count=99, skip=unlabelled[:1])) == unlabelled[1:]
    assert all(label in (None, guess) for label, guess in zip(labels, pool.guesses(labels), strict=True))


def test_labels_must_match_the_images():
    with pytest.raises(InputError, match="1 labels for 2 images"):
        Pool(np.eye(2)).groups([None])


def test_a_new_species_of_bird_is_a_group_of_its_own(shared_data, encoder):
    species = list(labelled_images(shared_data / "cub").items())[1::4]
    paths, kinds = flatten({name: paths[:20] for name, paths in species})
    pool = Pool(encoder.embed(paths))
    for unknown in range(len(species)):
        new = pool.groups(labels_of(kinds, first_of_each(kinds, 5, leave_out=unknown)))[0]
        assert new.label is None
        assert (kinds[new.members] == unknown).sum() >= max(10, 0.7 * len(new.members))
