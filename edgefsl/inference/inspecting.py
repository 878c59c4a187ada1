"""Fitting inspection: each named region gets an inspector of its own, and other crops share one."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from edgefsl._util.parallel import map_on_threads
from edgefsl.backends.patch_graph import PatchEncoder
from edgefsl.inference.cache import DerivedCache
from edgefsl.inference.example_crops import ExampleCutter
from edgefsl.inference.inspector import Inspector
from edgefsl.inspection.learning import learn
from edgefsl.inspection.matches import Matches
from edgefsl.inspection.references import References
from edgefsl.solvers.calibration import MIN_CALIBRATION_IMAGES
from edgefsl.support.example import Example, Row, count_images, digest


@dataclass(frozen=True)
class InspectorFitter:
    """Learns whatever the cache lacks."""

    cutter: ExampleCutter
    graph: PatchEncoder
    cache: DerivedCache
    progress: bool

    def fit(self, taught: Sequence[Row], accepted: Sequence[Row]) -> dict[str, Inspector]:
        """An inspector for each bank that has good crops among `taught`. `accepted` are the calibration's."""
        support = self.cutter.support
        calibration = self._by_bank(accepted)
        inspectors = {
            bank: self._fit(bank, rows, calibration.get(bank, []))
            for bank, rows in self._by_bank(taught).items()
            if (bank or not support.settings.regions)
            and any(row.example.label == support.normal for row in rows)
        }
        defects = _worst_crops(list(inspectors.values()))
        return {bank: inspector.with_defects(defects) for bank, inspector in inspectors.items()}

    def _fit(self, bank: str, rows: list[Row], accepted: list[Row]) -> Inspector:
        support, crops = self.cutter.support, self.cutter.crops
        good, empty = (
            [row for row in rows if row.example.label == role] for role in (support.normal, support.idle)
        )
        defects = [row for row in rows if row.example.label not in (support.normal, support.idle)]
        resolution = support.settings.resolution
        key = digest(self._key(good), self._key(empty), resolution)
        learning = partial(learn, self.graph, crops(good), crops(empty), resolution, self.progress)
        references = self.cache.get(f"references/{bank}", key, References.from_arrays, learning)
        references.activate(self.graph)

        def matches(name: str, rows: list[Row]) -> Matches:
            def match() -> Matches:
                return Matches.concatenate(map_on_threads(partial(references.match, self.graph), crops(rows)))

            return self.cache.get(f"{name}/{bank}", digest(key, self._key(rows)), Matches.from_arrays, match)

        calibrated = count_images(accepted) if count_images(accepted) >= MIN_CALIBRATION_IMAGES else 0
        calibration = matches("calibration", accepted) if calibrated else None
        defect_matches = matches("defects", defects) if defects else None
        return Inspector(support, good, references, defects, defect_matches, calibration, calibrated)

    def _by_bank(self, rows: Sequence[Row]) -> dict[str, list[Row]]:
        """In the order of their ids, so that renaming a class changes nothing."""
        banks = defaultdict(list)
        for row in sorted(rows, key=lambda row: (row.example.id, row.number)):
            banks[self.cutter.locator.bank_of(row.info.name)].append(row)
        return banks

    def _key(self, rows: Sequence[Row]) -> str:
        return digest([(row.example.id, row.number, self.cutter.support.key_of(row.example)) for row in rows])


def _worst_crops(inspectors: Sequence[Inspector]) -> list[Row]:
    """The crop that shows each defect example's defect. Its other regions or objects are probably good."""
    rows = [row for inspector in inspectors for row in inspector.defects]
    if count_images(rows) == len(rows):
        return rows
    anomalies = {
        row: value for inspector in inspectors for row, value in inspector.untaught_anomalies().items()
    }
    worst: dict[Example, Row] = {row.example: row for row in sorted(rows, key=anomalies.__getitem__)}
    return list(worst.values())
