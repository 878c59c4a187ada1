"""Building a backbone from its name: the network, its weights and its preprocessing."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import timm
import torch
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from timm.layers import resample_abs_pos_embed
from timm.models._hub import load_model_config_from_path
from timm.models.vision_transformer import VisionTransformer
from torch import nn

from edgefsl._util.choices import DEFAULT_MODEL
from edgefsl._util.files import StrPath
from edgefsl.bundle import Preprocessing
from edgefsl.errors import EdgeFSLError, InputError
from edgefsl_export import spta
from edgefsl_export.checkpoints import Checkpoint, read_checkpoint
from edgefsl_export.hub import fetch_config, fetch_weights

TIMM_NAMES = {
    "mobilenet": "mobilenetv3_large_100.ra_in1k",
    "mobilenet-small": "mobilenetv3_small_100.lamb_in1k",
    "resnet18": "resnet18.a1_in1k",
    "dinov2-small": "vit_small_patch14_dinov2.lvd142m",
    "hrnet": "hrnet_w18_small.gluon_in1k",
}
HUB, LOCAL = "hf-hub:", "local-dir:"  # timm's prefixes for a model that comes with its own config.json
NAMED_SIZE = 224  # of the backbones above; any other timm model keeps its own
SPTA_PREPROCESSING = Preprocessing(84, 96, "bilinear", IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD)
SIZES = range(16, 1025)
HEADS = ("fc", "linear", "head")  # the authors' classifiers and projection head
UNKNOWN_LICENSE = "unknown"


@dataclass(frozen=True)
class Backbone:
    name: str
    network: nn.Module  # normalised images (N, 3, size, size) to features (N, D)
    dimension: int
    preprocessing: Preprocessing
    trained: bool
    license: str
    provenance: dict[str, str]

    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for name, tensor in sorted(self.network.state_dict().items()):
            digest.update(name.encode() + tensor.cpu().numpy().tobytes())
        return digest.hexdigest()


def default_preprocessing(name: str) -> Preprocessing:
    if name in spta.NETWORKS:
        return SPTA_PREPROCESSING
    config = _timm_config(name)
    size = NAMED_SIZE if name in TIMM_NAMES else config.input_size[-1]
    interpolation = "bilinear" if config.interpolation == "bilinear" else "bicubic"
    return Preprocessing(size, None, interpolation, tuple(config.mean), tuple(config.std))


def load_backbone(
    name: str | None,
    checkpoint: StrPath | None = None,
    size: int | None = None,
    *,
    pretrained: bool = True,
    seed: int = 0,
) -> Backbone:
    """Build a backbone, and give it its weights.

    Args:
        name: The backbone. None stands for the checkpoint's, or else the default.
        checkpoint: A file of weights. One from `train` also supplies the name and the preprocessing.
        size: The input's side in pixels, if not the backbone's own.
        pretrained: Without a checkpoint, take the published weights where there are any.
        seed: The seed of the random weights that it gets otherwise.
    """
    saved = None if checkpoint is None else read_checkpoint(checkpoint)
    record = saved.record if saved else None
    name = _agreed_name(name, saved)
    preprocessing = _resized(record.preprocessing if record else default_preprocessing(name), size)
    published = pretrained and not saved and name not in spta.NETWORKS
    with explained(f"build {name} at {preprocessing.size} px"), torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        network = _network(name, preprocessing.size, published).eval()
        _, dimension = network(torch.zeros(1, 3, preprocessing.size, preprocessing.size)).shape

    if saved:
        _load_weights(saved, network)
        license = record.license if record else UNKNOWN_LICENSE
        provenance = record.provenance if record else {"source": "a checkpoint"}
    elif published:
        config = _timm_config(name)
        license, provenance = config.license or UNKNOWN_LICENSE, {"source": config.hf_hub_id or name}
    else:
        license, provenance = UNKNOWN_LICENSE, {"source": "random weights"}
    return Backbone(name, network, dimension, preprocessing, bool(saved or published), license, provenance)


@contextmanager
def explained(action: str) -> Iterator[None]:
    """Turn a library's failure into one line: some networks take only certain sizes, or cannot be traced."""
    try:
        yield
    except (EdgeFSLError, MemoryError):
        raise
    except Exception as error:
        cause = str(error).strip().partition("\n")[0][:300] or type(error).__name__
        raise InputError(f"cannot {action}: {cause}") from error


def _agreed_name(name: str | None, saved: Checkpoint | None) -> str:
    if name and _timm_name(name).startswith(LOCAL):  # absolute, because checkpoints record it
        name = f"{LOCAL}{Path(_timm_name(name).removeprefix(LOCAL)).expanduser().resolve()}"
    if saved and saved.record:
        if name not in (None, saved.record.backbone):
            raise InputError(f"{saved.path} holds {saved.record.backbone}, not {name}")
        return saved.record.backbone
    if saved and name is None:
        raise InputError(f"{saved.path} does not record its backbone: name it with --backbone")
    return DEFAULT_MODEL if name is None else name


def _resized(preprocessing: Preprocessing, size: int | None) -> Preprocessing:
    if size is None:
        return preprocessing
    if size not in SIZES:
        raise InputError(f"the size must be from {SIZES[0]} to {SIZES[-1]} pixels, not {size}")
    shorter_side = preprocessing.shorter_side and round(
        preprocessing.shorter_side * size / preprocessing.size
    )
    return replace(preprocessing, size=size, shorter_side=shorter_side)


def _timm_name(name: str) -> str:
    return TIMM_NAMES.get(name, name.removeprefix("timm/"))


def _timm_config(name: str) -> timm.models.PretrainedCfg:
    if (source := _timm_name(name)).startswith(HUB):
        return fetch_config(source.removeprefix(HUB))
    if source.startswith(LOCAL):
        with explained(f"read {source}"):
            return timm.models.PretrainedCfg(**load_model_config_from_path(source.removeprefix(LOCAL))[0])
    if name not in TIMM_NAMES and not name.startswith("timm/"):
        known = ", ".join([*TIMM_NAMES, *spta.NETWORKS, "timm/NAME", f"{HUB}OWNER/NAME", f"{LOCAL}FOLDER"])
        raise InputError(f"there is no backbone named {name}: choose from {known}")
    try:
        config = timm.get_pretrained_cfg(_timm_name(name))
    except RuntimeError:  # a known architecture with an unknown tag
        config = None
    if config is None:
        raise InputError(f"timm {timm.__version__} has no model named {_timm_name(name)}")
    return config


def _network(name: str, size: int, published: bool) -> nn.Module:
    if name in spta.NETWORKS:
        return spta.create(name)
    config = _timm_config(name)
    options: dict[str, Any] = {"img_size": size} if config.fixed_input_size else {}
    if published and not config.source:  # timm would retry for a minute where the hub is out of reach
        options["pretrained_cfg_overlay"] = {"state_dict": fetch_weights(config)}
    return timm.create_model(_timm_name(name), pretrained=published, num_classes=0, **options)


def _load_weights(saved: Checkpoint, network: nn.Module) -> None:
    saved = saved.part_for(network)
    if isinstance(network, VisionTransformer) and "pos_embed" in saved.tensors:  # it depends on the size
        prefix = 0 if network.no_embed_class else network.num_prefix_tokens
        with suppress(RuntimeError):  # another network's, which loading reports
            saved.tensors["pos_embed"] = resample_abs_pos_embed(
                saved.tensors["pos_embed"], network.patch_embed.grid_size, num_prefix_tokens=prefix
            )
    classifier = getattr(network, "pretrained_cfg", {}).get("classifier") or ()
    saved.load_into(network, [*HEADS, *([classifier] if isinstance(classifier, str) else classifier)])
