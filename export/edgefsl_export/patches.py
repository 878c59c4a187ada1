"""The patch graph: a backbone's inner feature maps, and the search for each patch's nearest good one."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import onnx
import torch
from timm.models.vision_transformer import VisionTransformer
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, interpolate, normalize

from edgefsl.backends.onnxruntime import open_session
from edgefsl.bundle import INPUT_NAME, OUTPUT_NAME, PatchGraph, PatchLayout, check_patch_outputs
from edgefsl_export.backbones import Backbone
from edgefsl_export.embedder import Embedder
from edgefsl_export.graphs import check_format, trace
from edgefsl_export.half import to_half

STRIDE = 16  # of a convolutional network's patches. Maps of half and twice this stride are resized to it.
MAX_COARSE_CHANNELS = 256  # a wider map of stride 32 describes the object, and no longer its surface
TRANSFORMER_DEPTHS = (0.5, 0.75, 1.0)
EDGE_WINDOW, EDGE_POWER = 5, 0.75
PEAK_POWER = 6
ARGMAX_GROUP = 16  # patches of the bank, whose size is a multiple of this
PROBE_GRID = (4, 8)  # in multiples of the layout's
PROBE_COMPONENTS = 16

SEARCH_INPUTS = {
    "centre": {},
    "scales": {},
    "basis": {1: "components"},
    "keys": {0: "components", 1: "references"},
    "offsets": {0: "references"},
    "bank": {0: "references"},
}
GRID_AXES = {0: "rows", 1: "columns"}
SEARCH_OUTPUTS = {"patches": GRID_AXES, "distances": GRID_AXES, "descriptor": {}, "moments": {}}


class ConvolutionalMaps(nn.Module):
    """Normalised images to the joined maps (N, D, h, w) of a network's stages of stride 8, 16 and 32."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network
        side = 8 * STRIDE
        blocks = list(_blocks(network))
        # Each shape keeps the last block that has it, which ends a stage.
        last = {
            tuple(maps.shape[1:]): block
            for block, maps in self._outputs(blocks, torch.zeros(1, 3, side, side))
            if maps.ndim == 4 and maps.shape[2] == maps.shape[3]
        }
        stages = [
            (block, channels, side / rows)
            for (channels, rows, _), block in last.items()
            if side / rows in (STRIDE / 2, STRIDE)
            or (side / rows == 2 * STRIDE and channels <= MAX_COARSE_CHANNELS)
        ]
        if not stages:
            raise ValueError("it has no feature maps of stride 8, 16 or 32")
        self._strides = {block: stride for block, _, stride in stages}
        self.layout = PatchLayout(STRIDE, 2 * STRIDE, tuple(channels for _, channels, _ in stages))

    def forward(self, images: Tensor) -> Tensor:
        joined = []
        for block, maps in self._outputs(list(self._strides), images):
            maps = avg_pool2d(maps, 3, stride=1, padding=1, count_include_pad=False)
            if self._strides[block] < STRIDE:
                maps = avg_pool2d(maps, 2)
            elif self._strides[block] > STRIDE:
                maps = interpolate(maps, scale_factor=2, mode="bilinear")
            joined.append(maps)
        return torch.cat(joined, dim=1)

    def _outputs(self, blocks: list[nn.Module], images: Tensor) -> list[tuple[nn.Module, Tensor]]:
        """Run the network, and collect what `blocks` give. The ONNX graph omits the layers after them."""
        outputs = {}

        def keep(block: nn.Module, _: object, output: object) -> None:
            if isinstance(output, Tensor):
                outputs[block] = output.clone()  # the next layer may work in place

        with ExitStack() as hooks:
            for block in blocks:
                hooks.enter_context(block.register_forward_hook(keep))
            self.network(images)
        return list(outputs.items())


def _blocks(network: nn.Module) -> Iterator[nn.Module]:
    for child in network.children():
        yield from child.children() if isinstance(child, nn.Sequential | nn.ModuleList) else [child]


class TransformerMaps(nn.Module):
    """Normalised images of any size to the joined patch tokens (N, D, h, w) of three blocks."""

    def __init__(self, network: VisionTransformer) -> None:
        super().__init__()
        self.network = network
        self._taken = sorted({round(depth * len(network.blocks)) - 1 for depth in TRANSFORMER_DEPTHS})
        stride = network.patch_embed.patch_size[0]
        self.layout = PatchLayout(stride, stride, (network.embed_dim,) * len(self._taken))

    def forward(self, images: Tensor) -> Tensor:
        network = self.network
        maps = network.patch_embed.proj(images)
        prefix = torch.cat(
            [token for token in (network.cls_token, network.reg_token) if token is not None], 1
        )
        positions: Tensor = network.get_parameter("pos_embed")
        if not network.no_embed_class:
            prefix, positions = prefix + positions[:, : prefix.shape[1]], positions[:, prefix.shape[1] :]
        # timm resizes the positions with antialiasing, which opset 17 lacks.
        grid = positions.transpose(1, 2).reshape(1, -1, *network.patch_embed.grid_size)
        maps = maps + interpolate(grid, maps.shape[2:], mode="bicubic")
        tokens = network.norm_pre(torch.cat([prefix, maps.flatten(2).transpose(1, 2)], dim=1))
        joined = []
        for index, block in enumerate(network.blocks):
            tokens = block(tokens)
            if index in self._taken:
                joined.append(network.norm(tokens)[:, network.num_prefix_tokens :])
        return torch.cat(joined, 2).transpose(1, 2).reshape(1, sum(self.layout.channels), *maps.shape[2:])


class MapEmbedder(Embedder):
    """One image's uint8 pixels (1, H, W, 3) to its feature map (1, h, w, D)."""

    def forward(self, pixels: Tensor) -> Tensor:
        return self.raw_features(pixels).permute(0, 2, 3, 1)


class Search(nn.Module):
    """Compares one feature map with a bank of good patches, as docs/reference/inspection.md describes."""

    def forward(
        self,
        maps: Tensor,
        centre: Tensor,
        scales: Tensor,
        basis: Tensor,
        keys: Tensor,
        offsets: Tensor,
        bank: Tensor,
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        grid = maps.shape[1:3]
        raw = maps.flatten(0, 2)
        mean = raw.mean(dim=0)
        # Moving each image's mean to the examples' takes out most of a change in lighting or focus.
        patches = normalize((raw + (centre - mean)) * scales, dim=1)
        nearest = _argmax(torch.addmm(-offsets, patches @ basis, keys))
        residuals = patches - bank.index_select(0, nearest)

        # A patch at the edge sees the network's padding and has few like it, so it counts for less.
        squares = (residuals * residuals).sum(dim=1).reshape(1, 1, *grid)
        inside = avg_pool2d(torch.ones_like(squares), EDGE_WINDOW, stride=1, padding=EDGE_WINDOW // 2)
        distances = (squares * inside**EDGE_POWER).reshape(1, -1)

        peak = normalize((distances / distances.max().clamp_min(1e-12)) ** PEAK_POWER, p=1, dim=1)
        descriptor = torch.cat([residuals.mean(dim=0, keepdim=True), peak @ residuals, peak @ patches])
        moments = torch.stack([mean, (raw * raw).mean(dim=0)])
        return patches.reshape(*grid, -1), distances.reshape(*grid), descriptor, moments


def _argmax(scores: Tensor) -> Tensor:
    """Along each row, in two steps: ONNX Runtime vectorises the maximum on a CPU, but not its index.

    The groups' length is a constant. One taken from a shape would be copied from the host on every run,
    and ONNX Runtime refuses to capture a CUDA graph with such a copy.
    """
    groups = scores.reshape(scores.shape[0], -1, ARGMAX_GROUP)
    group = groups.amax(dim=2).argmax(dim=1)
    best = groups.gather(1, group.view(-1, 1, 1).expand(-1, 1, ARGMAX_GROUP))
    return group * ARGMAX_GROUP + best.argmax(dim=2).view(-1)


@torch.no_grad()
def patch_graph(source: Backbone, image: np.ndarray) -> PatchGraph:
    """Trace the graph, and check it against PyTorch on `image` (H, W, 3) at another size than the trace's."""
    backbone = source.network
    maps = (
        TransformerMaps(backbone) if isinstance(backbone, VisionTransformer) else ConvolutionalMaps(backbone)
    )
    embedder = MapEmbedder(replace(source, network=maps)).eval()
    pixels = _resized(image, *(maps.layout.multiple * count for count in PROBE_GRID))
    features = embedder(pixels)
    references = _probe_references(features)
    expected = dict(
        zip(SEARCH_OUTPUTS, map(Tensor.numpy, Search()(features, *references.values())), strict=True)
    )
    inputs = {
        name: tensor.contiguous().numpy() for name, tensor in {INPUT_NAME: pixels, **references}.items()
    }

    map_axes = {OUTPUT_NAME: {1: "rows", 2: "columns"}}
    traced_pixels = _resized(image, 5 * maps.layout.multiple, 3 * maps.layout.multiple)
    network = trace(embedder, [traced_pixels], {INPUT_NAME: {1: "height", 2: "width"}}, map_axes)
    search = trace(Search(), [features, *references.values()], map_axes | SEARCH_INPUTS, SEARCH_OUTPUTS)
    search = onnx.compose.add_prefix(search, "search/", rename_inputs=False, rename_outputs=False)
    graphs = {}
    for precision, model in {"fp32": network, "fp16": to_half(network, inputs[INPUT_NAME])}.items():
        joined = onnx.compose.merge_models(model, search, [(OUTPUT_NAME, OUTPUT_NAME)])
        check_format(joined)
        graphs[precision] = joined.SerializeToString()
        outputs = open_session(graphs[precision]).run(list(expected), inputs)
        check_patch_outputs(dict(zip(expected, outputs, strict=True)), expected, precision, "ONNX Runtime")
    return PatchGraph(maps.layout, graphs, inputs, expected)


def _resized(image: np.ndarray, height: int, width: int) -> Tensor:
    planes = torch.from_numpy(image).permute(2, 0, 1)[None]
    return interpolate(planes, (height, width), mode="bilinear").permute(0, 2, 3, 1).contiguous()


def _probe_references(maps: Tensor) -> dict[str, Tensor]:
    """A bank made from the image's own patches, so that a tie between two neighbours changes no output."""
    raw = maps.flatten(0, 2)
    centre, scales = 0.9 * raw.mean(dim=0), torch.linspace(1, 2, raw.shape[1])
    patches = normalize((raw + centre - raw.mean(dim=0)) * scales, dim=1)
    basis = torch.linalg.svd(patches - patches.mean(dim=0), full_matrices=False).Vh[:PROBE_COMPONENTS].T
    keys = (patches @ basis).T
    bank = (patches - patches[0]) / 2
    return dict(
        zip(SEARCH_INPUTS, (centre, scales, basis, keys, keys.square().sum(0) / 2, bank), strict=True)
    )
