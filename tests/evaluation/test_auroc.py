import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgefsl.evaluation.scorecard import auroc


@given(st.lists(st.integers(0, 5), min_size=1), st.lists(st.integers(0, 5), min_size=1))
def test_auroc_counts_pairs(negatives, positives):
    wins = [(high > low) + (high == low) / 2 for low in negatives for high in positives]
    assert auroc(np.array(negatives), np.array(positives)) == pytest.approx(np.mean(wins))
