import pytest


@pytest.fixture(scope="session")
def scenes(queries):
    """The twelve query images as small frames."""
    from clips import pixels_of

    return [pixels_of(query) for query in queries]


@pytest.fixture(scope="session")
def video(queries, tmp_path_factory):
    """The query images in order, two frames each, at four frames a second."""
    from clips import pixels_of, write_clip

    frames = [pixels_of(query, (320, 240)) for query in queries for _ in range(2)]
    path = tmp_path_factory.mktemp("video") / "belt.avi"
    return write_clip(path, frames, "mjpeg", 4, "yuvj420p", qmax="3")


@pytest.fixture(scope="session")
def belt(examples, encoder, tmp_path_factory):
    """A clip of six parts, eight empty frames apart; its classifier file; and the labels of the parts."""
    import numpy as np
    from clips import write_clip
    from PIL import Image

    from edgefsl import Classifier

    folder, random = tmp_path_factory.mktemp("belt"), np.random.default_rng(0)

    def view(part=None, left=0):
        image = Image.fromarray(random.normal(70, 2, (168, 224, 3)).astype(np.uint8))
        if part:
            image.paste(Image.open(part).resize(image.size), (left, 0))
        return np.asarray(image)

    classifier = Classifier.from_folder(examples / "support", encoder)
    parts = [
        example
        for label in ("metal", "glass", "paper")
        for example in sorted((examples / "support" / label).iterdir())[:2]
    ]
    classifier.add("empty", [view(), view()])
    classifier.save(folder / "belt.fsl")
    frames = [view() for _ in range(20)]
    for part in parts:
        frames += [view(part, left) for left in range(-192, 200, 32)] + [view() for _ in range(8)]
    return write_clip(folder / "belt.mp4", frames), folder / "belt.fsl", [part.parent.name for part in parts]
