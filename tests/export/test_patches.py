from importlib.util import find_spec

import numpy as np
import pytest
import torch
from doubles import require

from edgefsl.backends.onnxruntime import open_session
from edgefsl.backends.tensorrt.builder import build_engine
from edgefsl.backends.tensorrt.library import TensorRT
from edgefsl.bundle import PATCHES, Bundle, PatchLayout
from edgefsl_export import export_bundle
from edgefsl_export.backbones import load_backbone
from edgefsl_export.patches import TransformerMaps, _argmax, patch_graph

IMAGE = np.random.default_rng(0).integers(0, 256, (40, 40, 3), np.uint8)


@pytest.mark.parametrize(
    ("name", "layout"),
    [
        ("mobilenet", PatchLayout(16, 32, (40, 80, 112, 160))),
        ("resnet18", PatchLayout(16, 32, (128, 256))),
        ("timm/test_vit", PatchLayout(16, 16, (64, 64, 64))),
    ],
)
def test_the_graph_runs_at_any_size_and_aspect(name, layout):
    exported = patch_graph(load_backbone(name, pretrained=False), IMAGE)
    assert exported.layout == layout
    inputs = {**exported.inputs, "pixels": np.zeros((1, 64, 224, 3), np.uint8)}
    patches, distances = open_session(exported.graphs["fp32"]).run(["patches", "distances"], inputs)
    assert (patches.shape, distances.shape) == ((4, 14, sum(layout.channels)), (4, 14))


def test_the_search_finds_the_first_best_patch_of_a_bank_of_any_size():
    for references in 16, 48, 2048:
        scores = torch.randint(40, (30, references), generator=torch.Generator().manual_seed(0)).float()
        assert torch.equal(_argmax(scores), scores.argmax(dim=1))


def test_a_transformers_tokens_are_timms_own():
    network = load_backbone("timm/test_vit", pretrained=False).network
    images = torch.randn(1, 3, *network.patch_embed.img_size, generator=torch.Generator().manual_seed(0))
    with torch.no_grad():
        (last,) = network.forward_intermediates(images, indices=1, norm=True, intermediates_only=True)
        found = TransformerMaps(network)(images)[:, -network.embed_dim :]
    torch.testing.assert_close(found, last)


def test_a_network_without_coarse_maps_still_exports(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr("edgefsl_export.patches.STRIDE", 3)
    bundle = Bundle(export_bundle("spta-mobilenet", tmp_path / "a.bundle", size=16))
    assert (bundle.graph_names, bundle.patch_layout) == (("pooled",), None)
    assert "will classify, but not inspect" in caplog.text


@pytest.mark.toolchain
@pytest.mark.filterwarnings("ignore:.*no-ops in TensorRT-RTX")
def test_tensorrt_builds_the_graph(bundle_path, tmp_path):
    require(find_spec("tensorrt_rtx"), "tensorrt-rtx-cu13")
    bundle, trt = Bundle(bundle_path), TensorRT(__import__("tensorrt_rtx"))
    shapes = {name: (array.shape, array.shape) for name, array in bundle.patch_probe()[0].items()}
    graph = bundle.graph("fp16", PATCHES)
    assert len(build_engine(trt, graph, [shapes], workspace=2**29, timings_path=tmp_path / "timings")) > 1e6
