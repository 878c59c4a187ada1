import numpy as np
import pytest
import timm
import torch
from timm.models._hub import save_for_hf

from edgefsl import Encoder
from edgefsl.errors import InputError
from edgefsl.images import find_images
from edgefsl_export import export_bundle, spta
from edgefsl_export.backbones import TIMM_NAMES, default_preprocessing, load_backbone
from edgefsl_export.embedder import Embedder
from edgefsl_export.reading import read_pixels

DIMENSIONS = {
    "mobilenet": 1280,
    "mobilenet-small": 1024,
    "resnet18": 512,
    "dinov2-small": 384,
    "hrnet": 2048,
    "spta-mobilenet": 1024,
    "spta-resnet10": 512,
    "spta-resnet12": 512,
    "spta-resnet18": 512,
    "spta-wrn28-10": 640,
    "timm/test_convnext": 64,
}


@pytest.mark.parametrize("name", [*TIMM_NAMES, *spta.NETWORKS, "timm/test_convnext"])
def test_a_checkpoint_of_each_backbone_gives_pytorchs_features(name, save_weights, tiles, tmp_path):
    size = 16 if name in spta.NETWORKS else 32
    checkpoint = save_weights(
        name
    )  # at the backbone's own size, so a transformer's positions must be refitted
    path = export_bundle(name, tmp_path / "model.bundle", checkpoint=checkpoint, size=size)

    backbone, images = load_backbone(name, checkpoint, size), find_images([tiles])[::6]
    expected = Embedder(backbone).embed(read_pixels(images, backbone.preprocessing))
    with Encoder(path, backend="cpu") as encoder:
        assert encoder.bundle.manifest.dimension == DIMENSIONS[name]
        np.testing.assert_allclose(encoder.embed(images), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "shapes", "reduced_to"),
    [
        (
            "spta-mobilenet",
            {
                "conv1.weight": (32, 3, 3, 3),
                "layers.0.conv1.weight": (32, 1, 3, 3),
                "layers.6.conv2.weight": (512, 512, 1, 1),
                "layers.12.bn2.running_var": (1024,),
            },
            6,
        ),
        ("spta-resnet12", {"conv1.weight": (64, 3, 3, 3), "layer1.1.conv2.weight": (64, 64, 3, 3)}, 11),
        (
            "spta-wrn28-10",
            {
                "conv1.bias": (16,),
                "layer1.0.shortcut.0.weight": (160, 16, 1, 1),
                "layer3.3.conv2.bias": (640,),
            },
            21,
        ),
    ],
)
def test_the_papers_networks_have_the_authors_names_and_strides(name, shapes, reduced_to):
    with torch.device("meta"):
        network = spta.NETWORKS[name]()
    assert {key: network.state_dict()[key].shape for key in shapes} == shapes

    pool, seen = next(m for m in network.modules() if isinstance(m, torch.nn.AdaptiveAvgPool2d)), []
    pool.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0].shape[-1]))
    network(torch.empty(2, 3, 84, 84, device="meta"))
    assert seen == [reduced_to]


def test_hub_backbones_see_the_whole_image_and_the_papers_crop_it():
    whole, cropped = default_preprocessing("dinov2-small"), default_preprocessing("spta-resnet18")
    assert (whole.size, whole.shorter_side, cropped.size, cropped.shorter_side) == (224, None, 84, 96)
    assert load_backbone("spta-mobilenet", size=42).preprocessing.shorter_side == 48


def test_a_timm_folder_gives_its_own_weights_and_preprocessing(tmp_path, monkeypatch):
    overlay = {"mean": (0.1, 0.2, 0.3), "input_size": (3, 48, 48)}
    network = timm.create_model("test_convnext", num_classes=3, pretrained_cfg_overlay=overlay).eval()
    save_for_hf(network, tmp_path / "mine", safe_serialization=True)
    monkeypatch.chdir(tmp_path)
    backbone, images = load_backbone("local-dir:mine"), torch.rand(2, 3, 48, 48)
    assert (backbone.trained, backbone.preprocessing.size, backbone.preprocessing.mean) == (
        True,
        48,
        overlay["mean"],
    )
    network.reset_classifier(0)
    assert torch.equal(backbone.network(images), network(images))


def test_a_hub_model_is_the_one_that_its_name_gives():
    published = load_backbone("hf-hub:timm/mobilenetv3_small_100.lamb_in1k")
    assert published.fingerprint() == load_backbone("mobilenet-small").fingerprint()


def test_random_weights_follow_the_seed_alone():
    state = torch.get_rng_state()
    first, again, other = (load_backbone("spta-mobilenet", seed=seed).fingerprint() for seed in (0, 0, 1))
    assert first == again != other
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize(
    ("name", "size", "message"),
    [
        ("mobilnet", None, "no backbone named mobilnet: choose from mobilenet, "),
        ("timm/nothing", None, "no model named nothing"),
        ("local-dir:nothing", None, "cannot read local-dir:.*nothing: .*config.json"),
        ("timm/resnet18.nothing", None, "no model named resnet18.nothing"),
        ("timm/inception_v3", 16, "^cannot build timm/inception_v3 at 16 px: "),
        ("mobilenet", 0, "from 16 to 1024 pixels"),
        ("mobilenet", 10**6, "from 16 to 1024 pixels"),
    ],
)
def test_a_wrong_name_or_size_is_refused(name, size, message):
    with pytest.raises(InputError, match=message):
        load_backbone(name, size=size, pretrained=False)
