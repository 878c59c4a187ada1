import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgefsl.inspection.bank import BANK_SIZE, POOL_SIZE, Bank, Normalisation, farthest_points


@given(seed=st.integers(0, 2**32 - 1), count=st.integers(2, 12))
def test_no_point_lies_farther_from_the_coreset_than_its_members_from_each_other(seed, count):
    points = np.random.default_rng(seed).normal(size=(40, 3))
    chosen = points[farthest_points(points, count)]
    radius = np.linalg.norm(points[:, None] - chosen, axis=2).min(axis=1).max()
    assert radius <= np.linalg.norm(chosen[:, None] - chosen, axis=2)[np.triu_indices(count, 1)].min() + 1e-9


@pytest.mark.parametrize("patches", [5, POOL_SIZE // 2 + 1])
def test_a_bank_has_one_size_and_keeps_a_rare_patch_with_its_owner(patches):
    views = np.random.default_rng(0).normal(size=(3, patches, 4)).astype(np.float32)
    views[1, -1] = 50
    bank = Bank.of(Normalisation(np.zeros(4), np.ones(4)), enumerate(views), BANK_SIZE)
    assert bank.patches.shape == (BANK_SIZE, 4)
    assert set(bank.owners[bank.patches[:, 0] == 50]) == {1}
    for inputs, owners in ((bank.inputs, {1}), (bank.inputs_without([1]), {0, 2})):
        nearest = (views[1, -1] @ inputs["basis"] @ inputs["keys"] - inputs["offsets"]).argmax()
        assert bank.owners[nearest] in owners
