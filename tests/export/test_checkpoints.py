import argparse
import datetime
import subprocess
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch

from edgefsl.bundle import Preprocessing
from edgefsl.errors import InputError
from edgefsl_export.backbones import load_backbone
from edgefsl_export.checkpoints import Record, load_data, read_checkpoint, write_checkpoint

NAME = "spta-mobilenet"


@pytest.fixture(scope="module")
def source():
    return load_backbone(NAME, size=42, seed=7)


@pytest.fixture
def weights(source):
    return dict(source.network.state_dict())


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model_best.pth.tar"


@pytest.mark.parametrize(
    ("prefix", "head"),
    [
        ("", "linear"),
        ("module.", "module.linear"),
        ("encoder.", "head.0"),
        ("module.encoder.", "module.head.2"),
    ],
)
def test_both_of_the_authors_stages_load(source, weights, path, prefix, head):
    state = {prefix + name: tensor for name, tensor in weights.items()} | {
        f"{head}.weight": torch.ones(64, 1024)
    }
    extras = {"epoch": np.int64(3), "best_prec1": np.float64(0.7), "optimizer": {"lr": np.float32(0.1)}}
    torch.save({"state_dict": state, "arch": "mobilenet", **extras}, path)
    loaded = load_backbone(NAME, path)
    assert loaded.trained
    assert loaded.fingerprint() == source.fingerprint()


class Settings(dict):
    """As Lightning and others keep theirs."""


@pytest.mark.parametrize("key", ["model_state_dict", "state_dict", "net"])
@pytest.mark.parametrize("prefix", ["", "model.", "backbone.", "_orig_mod.student.trunk."])
def test_weights_are_found_by_their_names(source, weights, path, key, prefix):
    state = {prefix + name: tensor for name, tensor in weights.items()}
    siblings = {"loss.weight": torch.ones(3)} if prefix else {}
    optimizer = {"state": {0: {"exp_avg": torch.ones(3)}}}
    torch.save({"best": torch.ones(1), key: state | siblings, "optimizer": optimizer}, path)
    assert load_backbone(NAME, path).fingerprint() == source.fingerprint()


@pytest.mark.parametrize("zipped", [True, False])
def test_a_runs_settings_and_moving_average_are_passed_over(source, weights, path, zipped, monkeypatch):
    monkeypatch.setattr(Settings, "__module__", "argparse")  # a module in which pickle can find it
    monkeypatch.setattr(argparse, "Settings", Settings, raising=False)
    content = {
        "args": argparse.Namespace(lr=0.1, output=Path("runs"), started=datetime.datetime(2020, 1, 1)),
        "hyper_parameters": Settings(mean=np.ones(3), history=defaultdict(list, loss=[1])),
        "state_dict_ema": {name: tensor * 0 for name, tensor in weights.items()},
        "state_dict": weights,
    }
    torch.save(content, path, _use_new_zipfile_serialization=zipped)
    assert load_backbone(NAME, path).fingerprint() == source.fingerprint()


def test_a_pickled_class_is_not_called(source, weights, path, tmp_path):
    class Toucher:
        def __reduce__(self):
            return subprocess.Popen, (["touch", str(tmp_path / "ran")],)

    torch.save({"state_dict": weights, "extra": Toucher()}, path)
    assert load_backbone(NAME, path).fingerprint() == source.fingerprint()
    assert not isinstance(load_data(path)["extra"], subprocess.Popen)
    assert not (tmp_path / "ran").exists()


def test_a_bundle_is_not_a_checkpoint(bundle_path):
    with pytest.raises(InputError, match="is a bundle, not a checkpoint: pass it as --model"):
        load_backbone(NAME, bundle_path)


@pytest.mark.parametrize("module", [b"numpy.core.multiarray", b"numpy._core.multiarray"])
def test_an_old_file_with_either_numpys_scalars_loads(source, weights, path, module):
    old = {name: tensor for name, tensor in weights.items() if "num_batches_tracked" not in name}
    torch.save({"best_prec1": np.float64(0.7), "state_dict": old}, path, _use_new_zipfile_serialization=False)
    ours = np.float64(0).__reduce__()[0].__module__.replace("_multiarray_umath", "multiarray").encode()
    assert ours in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(ours, module))
    assert load_backbone(NAME, path).fingerprint() == source.fingerprint()


def test_safetensors_load_whatever_they_are_called(source, weights, path):
    safetensors.torch.save_file(weights, path)
    assert load_backbone(NAME, path).fingerprint() == source.fingerprint()
    with pytest.raises(InputError, match="name it with --backbone"):
        load_backbone(None, path)


def test_our_checkpoint_supplies_the_backbone_and_preprocessing(source, weights, path):
    write_checkpoint(path, weights, Record(NAME, source.preprocessing, "mit", {"source": "here"}))
    loaded = load_backbone(None, path)
    assert (loaded.name, loaded.preprocessing, loaded.license) == (NAME, source.preprocessing, "mit")
    assert loaded.fingerprint() == source.fingerprint()
    with pytest.raises(InputError, match="holds spta-mobilenet, not resnet18"):
        load_backbone("resnet18", path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"layers.3.bn1.bias": None}, "missing layers.3.bn1.bias$"),
        ({"layers.13.conv1.weight": torch.ones(1)}, "unexpected layers.13.conv1.weight$"),
        ({"bn1.bias": torch.ones(33)}, "wrong shape for bn1.bias$"),
        ({"bn1.bias": torch.full((32,), torch.nan)}, "NaN or infinity in bn1.bias$"),
    ],
)
def test_a_key_that_does_not_fit_is_named(weights, path, change, message):
    torch.save({name: tensor for name, tensor in (weights | change).items() if tensor is not None}, path)
    with pytest.raises(InputError, match=message):
        load_backbone(NAME, path)


def test_a_deeper_networks_checkpoint_is_not_half_used(save_weights):
    with pytest.raises(InputError, match=r"unexpected layer1\.1\.conv1\.weight"):
        load_backbone("spta-resnet10", save_weights("spta-resnet12"))


def test_pickled_code_is_not_run(weights, path, tmp_path):
    class Toucher:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    torch.save({"state_dict": weights, "extra": Toucher()}, path)
    with pytest.raises(InputError, match="pickled code"):
        load_backbone(NAME, path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("save", [torch.save, safetensors.torch.save_file])
@pytest.mark.parametrize("kept", [0, 5, 300, 100_000])
def test_a_cut_file_is_called_damaged(weights, path, save, kept):
    save(weights, path)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(InputError, match="is damaged"):
        load_backbone(NAME, path)


@pytest.mark.parametrize("content", [[1, 2], {"epoch": 3}, torch.ones(2), torch.nn.Linear(1, 1)])
def test_a_file_of_something_else_holds_no_weights(path, content):
    torch.save(content, path)
    with pytest.raises(InputError, match="holds no weights"):
        load_backbone(NAME, path)


def test_a_checkpoint_of_a_newer_format_asks_for_an_upgrade(weights, path):
    safetensors.torch.save_file(weights, path, {"edgefsl": '{"format_version": 2}'})
    with pytest.raises(InputError, match=r"format 2.*upgrade edgefsl"):
        load_backbone(None, path, None)


def test_format_1_opens_whole():
    checkpoint = read_checkpoint(Path(__file__).with_name("format-1.safetensors"))
    preprocessing = Preprocessing(84, 96, "bilinear", (0.5, 0.5, 0.5), (0.25, 0.25, 0.25))
    assert checkpoint.record == Record("spta-resnet10", preprocessing, "MIT", {"method": "supcon"})
    assert {name: t.tolist() for name, t in checkpoint.tensors.items()} == {"weight": [[1, 2]], "bias": [3]}
