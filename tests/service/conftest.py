import shutil
from contextlib import ExitStack

import pytest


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
def jpeg(queries):
    """The bytes of a photo of cardboard."""
    return queries[0].read_bytes()
