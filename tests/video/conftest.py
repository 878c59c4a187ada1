import numpy as np
import pytest
from PIL import Image


@pytest.fixture(scope="session")
def video(queries, tmp_path_factory):
    """The query images in order, two frames each, at four frames a second."""
    cv2 = pytest.importorskip("cv2")
    path = tmp_path_factory.mktemp("video") / "belt.avi"
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), 4, (320, 240))
    for query in queries:
        with Image.open(query) as image:
            for _ in range(2):
                writer.write(np.asarray(image.resize((320, 240)))[..., ::-1].copy())
    writer.release()
    return path
