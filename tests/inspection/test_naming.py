import numpy as np

from edgefsl.inspection.matches import DESCRIPTOR_ROWS, Matches
from edgefsl.inspection.naming import DefectNamer


def defects(*spots):
    unused = np.zeros(len(spots))
    descriptors = np.stack([np.tile(spot, (DESCRIPTOR_ROWS, 1)) for spot in spots])
    return Matches(unused, unused, descriptors, *[unused] * 4)


def test_a_defect_is_named_by_what_it_is_and_not_by_where_its_examples_lay():
    place, kind = np.eye(64, dtype=np.float32)[:2]
    namer = DefectNamer(
        defects(2 * place + kind, -2 * place - kind), np.arange(2), np.float16([place, -place])
    )
    shares, _, _ = namer(defects(-2 * place + kind, 2 * place - kind))
    assert shares.argmax(axis=1).tolist() == [0, 1]


def test_defects_are_named_on_a_blank_part():
    taught = defects(*np.random.default_rng(0).normal(size=(3, 64)).astype(np.float32))
    shares, _, _ = DefectNamer(taught, np.arange(3), np.full((256, 64), 0.125, np.float16))(taught)
    assert shares.argmax(axis=1).tolist() == [0, 1, 2]
