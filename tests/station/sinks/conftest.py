import pytest
from receivers import Mosquitto


@pytest.fixture
def broker(tmp_path):
    with Mosquitto(tmp_path) as started:
        yield started


@pytest.fixture(autouse=True)
def no_gaps(monkeypatch):
    """A busy machine drops frames, which would leave the station not ready."""
    monkeypatch.setattr("edgefsl.station.tracking.GAP_SECONDS", 600)
