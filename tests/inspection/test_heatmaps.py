import numpy as np

from edgefsl.images import Region
from edgefsl.inspection.heatmaps import defect_boxes, over_region


def test_each_separate_spot_over_the_threshold_gets_a_box_and_the_worst_is_first():
    heat = np.zeros((6, 8))
    heat[1, 1], heat[2, 2], heat[3, 2], heat[3, 3] = 2.4, 4, 2.8, 1.5  # the last is the spot's slope
    heat[5, 7], heat[0, 6] = 1.2, 0.9
    assert defect_boxes(heat, Region(100, 0, 80, 60)) == ((110, 10, 20, 30), (170, 50, 10, 10))


def test_a_turned_parts_heat_is_mapped_back_to_the_source():
    heat = np.zeros((4, 2), np.float32)
    heat[0, 0] = 2
    window = np.array([[0, -40, 70], [20, 0, 30]])  # a quarter turn clockwise
    region = Region(20, 20, 60, 40)
    assert defect_boxes(over_region(heat, window, region), region) == ((60, 30, 10, 10),)
