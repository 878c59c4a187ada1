import pytest

from edgefsl import Prediction
from edgefsl.reporting.records import object_records


@pytest.mark.parametrize(
    ("image", "rows"),
    [
        (Prediction("a", "empty", "ok", count=0), 0),
        (Prediction("a", "empty", "ok", count=0, verdict="fail"), 1),
        (Prediction("a", "empty", "review", count=0), 1),
        (Prediction("a", None, "error", error="cut short"), 1),
    ],
)
def test_an_image_with_no_objects_has_a_row_only_if_something_is_wrong(image, rows):
    assert [record["path"] for record in object_records(image)] == ["a"] * rows
