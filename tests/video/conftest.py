import pytest


@pytest.fixture(scope="session")
def scenes(queries):
    """The twelve query images as small frames."""
    from clips import pixels_of

    return [pixels_of(query) for query in queries]


@pytest.fixture(scope="session")
def video(queries, tmp_path_factory):
    from clips import slideshow

    return slideshow(tmp_path_factory.mktemp("video") / "belt.avi", queries)
