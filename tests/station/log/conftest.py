from contextlib import ExitStack, closing

import pytest

from edgefsl import Classifier
from edgefsl.station.log import Log


@pytest.fixture(scope="session")
def support(saved, encoder):
    return Classifier.load(saved, encoder).support


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "data"


@pytest.fixture
def open_log(folder):
    with ExitStack() as stack:
        yield lambda max_bytes=10**8: stack.enter_context(closing(Log(folder, max_bytes)))


@pytest.fixture
def log(open_log):
    return open_log()
