import numpy as np
import pytest
from PIL import Image, ImageColor

from edgefsl import Prediction
from edgefsl.images import Framing, Region
from edgefsl.reporting.overlays import BOX_COLOUR, VERDICT_COLOURS, overlay

BLACK = (0, 0, 0)


@pytest.mark.parametrize(("roi", "side"), [(None, 800), (None, 400), (Region(100, 0, 700, 400), 800)])
def test_objects_heat_maps_and_defects_are_drawn_in_their_places(roi, side):
    boxes = Region(420, 200, 40, 40), Region(500, 240, 40, 40)
    good = Prediction("", "good", "ok", verdict="pass", region=Region(120, 100, 200, 200), name="left")
    bad = Prediction(
        "", None, "unknown", verdict="fail", region=Region(400, 100, 200, 200), boxes=boxes,
        anomaly=2.0, heatmap=np.full((4, 4), 2.0),
    )  # fmt: skip
    whole = Prediction("", None, "unknown", verdict="fail", objects=(good, bad), count=2)
    image = overlay(Image.new("RGB", (800, 400)), whole, Framing(roi), side)

    def at(x, y):
        return image.getpixel(((x - (roi.x if roi else 0)) * side // 800, y * side // 800))

    assert at(120, 250) == ImageColor.getrgb(VERDICT_COLOURS["pass"])
    assert at(400, 250) == ImageColor.getrgb(VERDICT_COLOURS["fail"])
    assert at(420, 220) == at(500, 260) == ImageColor.getrgb(BOX_COLOUR)
    assert at(580, 180) != at(220, 200) == at(700, 200) == BLACK
    assert at(124, 104) != BLACK  # the name's tag


def test_a_close_up_is_shown_whole_though_there_is_a_roi():
    framing, answer = Framing(Region(100, 0, 700, 400), (800, 400)), Prediction("", "good", "ok")
    assert overlay(Image.new("RGB", (90, 90)), answer, framing).size == (90, 90)
