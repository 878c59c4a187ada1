import shutil
from contextlib import ExitStack, closing

import pytest
from parts import RESOLUTION, plate
from receivers import wait_until
from stations import Collector, no_gaps, open_station

from edgefsl import Classifier


@pytest.fixture(scope="session")
def plates_file(encoder, tmp_path_factory):
    """A classifier that inspects plates."""
    classifier = Classifier(encoder, normal="good", resolution=RESOLUTION)
    classifier.add("good", [plate(seed) for seed in range(8)])
    classifier.prepare()
    classifier.save(path := tmp_path_factory.mktemp("plates") / "plates.fsl")
    return path


@pytest.fixture
def path(plates_file, tmp_path):
    return shutil.copy(plates_file, tmp_path / "served.fsl")


@pytest.fixture
def start(path, encoder):
    """Start a station on `path`, with its messages in `station.sent`. Wait until its cameras have a view."""
    with no_gaps(), ExitStack() as stack:

        def start(*sources, trigger_seconds=60, **options):
            station = open_station(path, encoder, sources, trigger_seconds=trigger_seconds, **options)
            station.sent = Collector()
            stack.enter_context(closing(station)).start([station.sent])
            wait_until(lambda: all(one.latest or one.feed.source.kind == "folder" for one in station.cameras))
            return station

        yield start
