import pytest

from edgefsl.evaluation.accuracy import embed_classes
from edgefsl.images.datasets import labelled_images


@pytest.fixture(scope="package")
def labelled_sets(shared_data, encoder):
    """The features and labels of satellite tiles, steel surfaces and waste."""
    return {
        name: embed_classes(encoder, labelled_images(shared_data / name), progress=False)[:2]
        for name in ("eurosat", "neu", "trashnet")
    }
