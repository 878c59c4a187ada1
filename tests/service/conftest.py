import shutil
import threading
from contextlib import ExitStack

import pytest

from edgefsl import Classifier


@pytest.fixture
def serve(encoder, saved, tmp_path):
    """Start a station on a copy of the shipped examples' classifier, or with `empty` on no file."""
    from stations import running

    with ExitStack() as stack:

        def start(empty=False, **options):
            path = tmp_path / "parts.fsl"
            if not empty and not path.exists():
                shutil.copy(saved, path)
            return stack.enter_context(running(path, encoder, **options))

        yield start


@pytest.fixture
def client(serve):
    return serve()


@pytest.fixture
def saving(monkeypatch):
    """An event that holds back every save while it is clear, as slow learning does. It counts the saves."""
    allowed, save = threading.Event(), Classifier.save

    def held_save(classifier, path):
        allowed.count += 1
        assert allowed.wait(120)
        save(classifier, path)

    allowed.count = 0
    allowed.set()
    monkeypatch.setattr(Classifier, "save", held_save)
    yield allowed
    allowed.set()


@pytest.fixture
def jpeg(queries):
    """The bytes of a photo of cardboard."""
    return queries[0].read_bytes()
