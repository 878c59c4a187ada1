import copy

import pytest
from parts import inspecting, plate


@pytest.fixture(scope="session")
def learnt(encoder):
    classifier = inspecting(encoder, map(plate, range(8)))
    classifier.prepare()
    return classifier


@pytest.fixture
def plates(learnt):
    return copy.copy(learnt)
