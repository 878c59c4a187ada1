import numpy as np
import pytest

from edgefsl import Classifier


def thermal(seed, celsius):
    """Hundredths of a kelvin: a background at `celsius`, and a part that is 20 K warmer."""
    frame = np.random.default_rng(seed).normal(27_315 + 100 * celsius, 20, (120, 160))
    frame[40:60, 20 + 10 * seed : 50 + 10 * seed] += 2000
    return frame.astype(np.uint16)


@pytest.mark.parametrize(
    ("celsius", "status"), [(20.5, "ok"), (21.5, "ok"), (24, "review"), (18.5, "review")]
)
def test_a_thermal_frame_that_drifts_out_of_the_band_needs_review(encoder, celsius, status):
    classifier = Classifier(encoder)
    classifier.add("left", [thermal(0, 20), thermal(1, 21)])
    classifier.add("right", [thermal(8, 20), thermal(9, 21)])
    assert classifier.predict(thermal(2, celsius))[0].status == status
