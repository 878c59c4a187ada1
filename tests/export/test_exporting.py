import os
import resource
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from edgefsl.bundle import Bundle, cached_path, open_bundle
from edgefsl.errors import InputError
from edgefsl_export import export_bundle, spta
from edgefsl_export.backbones import SPTA_PREPROCESSING, load_backbone

TINY = ("--backbone", "spta-mobilenet", "--size", "16")
OLD_BUNDLE = (Path(__file__).parents[1] / "format-2.bundle.zip").read_bytes()


def test_the_manifest_names_the_weights_and_their_licence(bundle_path):
    manifest = Bundle(bundle_path).manifest
    assert (manifest.name, manifest.trained, manifest.license) == ("mobilenet-small", True, "apache-2.0")
    assert manifest.provenance["source"] == "timm/mobilenetv3_small_100.lamb_in1k"
    assert manifest.weights == load_backbone("mobilenet-small").fingerprint()
    assert 0.4 < manifest.spread < 0.65


def test_a_bundle_holds_no_local_path(save_weights, tmp_path):
    checkpoint = save_weights("spta-mobilenet")
    path = export_bundle("spta-mobilenet", tmp_path / "model.bundle", checkpoint=checkpoint, size=16)
    for local in (tmp_path.name, checkpoint.name, sys.prefix, str(Path(spta.__file__).parent)):
        assert local.encode() not in path.read_bytes()
    assert Bundle(path).manifest.license == "unknown"


def test_a_checkpoint_leaves_a_hub_backbones_name_alone(own_cache, save_weights):
    path = export_bundle("timm/test_resnet", checkpoint=save_weights("timm/test_resnet"))
    name = f"timm/test_resnet-{Bundle(path).manifest.weights[:8]}"
    assert open_bundle(name).path == path
    assert not cached_path("timm/test_resnet").exists()


def test_trained_weights_replace_random_ones_and_are_never_replaced(own_cache, save_weights):
    def export(seed=None):
        return export_bundle(
            "spta-mobilenet", checkpoint=seed and save_weights("spta-mobilenet", seed), size=16
        )

    named = cached_path("spta-mobilenet-16px")
    assert export() == export(seed=1) == export(seed=1) == named
    kept = named.read_bytes()
    assert len({named, export(seed=2), export()}) == 3
    assert named.read_bytes() == kept


def test_a_damaged_bundle_in_the_cache_is_replaced(own_cache):
    named = cached_path("spta-mobilenet")
    named.parent.mkdir(parents=True)
    named.write_bytes(b"PK cut short")
    assert export_bundle("spta-mobilenet") == named
    assert Bundle(named).manifest.preprocessing == SPTA_PREPROCESSING
    assert not Bundle(named).manifest.trained


def test_the_checkpoint_cannot_be_the_output(save_weights):
    checkpoint = save_weights("spta-mobilenet")
    with pytest.raises(InputError, match="would be lost"):
        export_bundle("spta-mobilenet", checkpoint, checkpoint=checkpoint)


@pytest.mark.parametrize("fault", ["offline", "closed port"])
def test_an_unreachable_hub_is_one_line(run_cli, own_cache, tmp_path, fault):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # held, so that nothing else can listen there
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}", "NO_PROXY": "127.0.0.1"}
        hub |= {"HF_HUB_CACHE": str(tmp_path / "hub"), "HF_HUB_OFFLINE": str(int(fault == "offline"))}
        result = run_cli("export", "--backbone", "resnet18", status=1, env=os.environ | hub)
    (line,) = result.stderr.splitlines()
    assert line.startswith("Error: cannot get timm/resnet18.a1_in1k from the Hugging Face hub")
    assert not own_cache.exists()


def test_a_full_disk_keeps_the_old_bundle(run_cli, tmp_path):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2**21, 2**21))

    (path := tmp_path / "model.bundle").write_bytes(OLD_BUNDLE)
    result = run_cli("export", *TINY, "--output", path, status=1, preexec_fn=limit_files)
    assert result.stderr == f"Error: {path}: File too large\n"
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [OLD_BUNDLE]


def run_after(setup, *arguments):
    command = [sys.executable, "-c", f"{setup}\nfrom edgefsl.cli import main; main()", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


def test_a_kill_while_writing_keeps_the_old_bundle(tmp_path):
    (path := tmp_path / "model.bundle").write_bytes(OLD_BUNDLE)
    die_at_the_end = "import os; os.fsync = lambda _: os.kill(os.getpid(), 9)"
    assert run_after(die_at_the_end, "export", *TINY, "--output", path).returncode == -signal.SIGKILL
    assert path.read_bytes() == OLD_BUNDLE


def test_a_missing_extra_is_one_line():
    result = run_after("import sys; sys.modules['onnx'] = None", "export", "--size", 128)
    (line,) = result.stderr.splitlines()
    assert result.returncode == 1
    assert 'needs onnx, which is not installed: run pip install ".[cpu,export]"' in line
