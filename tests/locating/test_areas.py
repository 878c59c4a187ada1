import cv2
import numpy as np
import pytest

from edgefsl.locating.areas import label_areas


@pytest.mark.parametrize("share", [0, 0.1, 0.3, 0.45, 0.7, 1])
def test_the_areas_are_opencvs_numbered_in_reading_order(share):
    random = np.random.default_rng(0)
    for _ in range(40):
        mask = random.random(random.integers(1, 40, 2)) < share
        labels, count = label_areas(mask)
        with_ground, expected = cv2.connectedComponents(mask.astype(np.uint8), connectivity=8)
        assert count == with_ground - 1
        assert ((labels > 0) == mask).all()
        assert len(set(zip(labels[mask], expected[mask], strict=True))) == count
        assert list(dict.fromkeys(labels[mask])) == list(range(1, count + 1))
