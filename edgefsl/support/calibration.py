"""What sets the threshold, in place of the examples alone."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from edgefsl.support.example import Example, digest

MIN_ANCHORS = 2  # a lone one among another product's examples would be left out as an outlier


@dataclass(frozen=True, eq=False)
class Calibration:
    """Images that should be accepted. They are scored again whenever the examples change.

    It follows a class by its examples and not by its name. So it outlasts a rename, and never sets the
    threshold of another product that has taken the name.
    """

    images: tuple[Example, ...]
    anchors: Mapping[str, tuple[str, ...]]  # for each calibrated label, the ids of its examples at the time
    # Format 2 kept no images. Its threshold, over the uncalibrated one, for "anomaly" or for "novelty".
    ratio: float = 1.0
    ratio_of: str | None = None

    @property
    def key(self) -> str:
        images = sorted((image.id, image.label) for image in self.images)
        return digest(images, sorted(self.anchors.items()), self.ratio, self.ratio_of)

    def classes_among(self, examples: Iterable[Example]) -> dict[str, str]:
        """For each calibrated label, the class that holds most of its anchors, if enough are left."""
        labels, classes = {example.id: example.label for example in examples}, {}
        for label, ids in self.anchors.items():
            for heir, count in Counter(sorted(labels[key] for key in ids if key in labels)).most_common(1):
                if count >= min(MIN_ANCHORS, len(ids)):
                    classes[label] = heir
        return classes
