import zipfile
from dataclasses import replace
from itertools import product

import numpy as np
import onnx
import pytest

from edgefsl.bundle import Bundle
from edgefsl.bundle.cache import export_from_template
from edgefsl.bundle.template import BLANK, template_path
from edgefsl.bundle.weights import WEIGHTS
from edgefsl_export import export_bundle
from edgefsl_export.graphs import constants_of

STALE = "the templates are stale: run `python -m edgefsl_export.templates`"


def anonymous(graph):
    """A graph's structure and constants, without the inner names, which change between PyTorch's releases."""
    model, numbers = onnx.load_from_string(graph), {}
    ends = [*model.graph.input, *model.graph.output]
    nodes = [
        (
            node.op_type,
            list(node.attribute),
            [numbers.setdefault(name, len(numbers)) for name in [*node.input, *node.output]],
        )
        for node in model.graph.node
    ]
    structure = nodes, [(end.name, numbers[end.name]) for end in ends], list(model.opset_import)
    return structure, {numbers[name]: array for name, array in constants_of(model).items()}


@pytest.mark.parametrize("name", WEIGHTS)
def test_the_templates_are_the_exporters_current_bundles(tmp_path, name):
    fresh = Bundle(export_bundle(name, tmp_path / "fresh.bundle"))
    filled = Bundle(export_from_template(name, tmp_path / "filled.bundle"))
    assert filled.manifest.spread == pytest.approx(fresh.manifest.spread, rel=0.01), STALE
    assert replace(filled.manifest, spread=0, provenance={}) == replace(
        fresh.manifest, spread=0, provenance={}
    )
    assert (filled.precisions, filled.patch_layout) == (fresh.precisions, fresh.patch_layout), STALE
    for key in product(fresh.precisions, fresh.graph_names):
        (structure, constants), (wanted, exported) = (anonymous(one.graph(*key)) for one in (filled, fresh))
        assert structure == wanted and constants.keys() == exported.keys(), STALE
        for number, array in exported.items():
            assert constants[number].dtype == array.dtype, STALE
            np.testing.assert_allclose(constants[number], array, rtol=2e-3, atol=1e-5, err_msg=STALE)


@pytest.mark.parametrize("name", WEIGHTS)
def test_a_template_holds_no_weights(tmp_path, name):
    with zipfile.ZipFile(template_path(name)) as template:
        blank = template.read(BLANK)
    filled = Bundle(export_from_template(name, tmp_path / "filled.bundle"))
    whole = filled.path.read_bytes()
    for key in product(filled.precisions, filled.graph_names):
        graph = onnx.load_from_string(content := filled.graph(*key)).graph
        start = whole.index(content)
        emptied = constants_of(onnx.load_from_string(blank[start : start + len(content)]))
        learnt = [name for node in graph.node if node.op_type == "Conv" for name in node.input[1:]]
        assert learnt and not any(emptied[name].any() for name in learnt)
