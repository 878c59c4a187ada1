import pytest
from receivers import Mosquitto


@pytest.fixture
def broker(tmp_path):
    with Mosquitto(tmp_path) as started:
        yield started
