import csv
import shutil

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw

from edgefsl.bundle import Bundle
from edgefsl.errors import EdgeFSLError, ImageError, InputError
from edgefsl.images.datasets import labelled_images
from edgefsl_export.backbones import load_backbone
from edgefsl_export.checkpoints import load_data
from edgefsl_export.reading import read_pixels
from edgefsl_export.training import Hardware, Settings, figures, run, train
from edgefsl_export.training.data import TrainingSet
from edgefsl_export.training.folder import RunFolder
from edgefsl_export.training.learner import Learner

TINY = "timm/test_resnet"


@pytest.fixture(scope="module")
def shapes(tmp_path_factory):
    """Twenty classes of unequal size. Each is one zigzag, in colours that say nothing about it."""
    root, random = tmp_path_factory.mktemp("shapes"), np.random.default_rng(0)
    for label in range(20):
        (root / f"shape {label}").mkdir()
        corners = random.uniform(4, 28, (4, 2))
        for index in range(8 + label):
            image = Image.new("RGB", (32, 32), tuple(random.integers(0, 110, 3)))
            line = (corners + random.normal(0, 0.5, (4, 2))).ravel().tolist()
            ImageDraw.Draw(image).line(line, tuple(random.integers(150, 256, 3)), width=4)
            image.save(root / f"shape {label}" / f"{index}.png")
    return root


@pytest.fixture
def run_tiny(shapes, tmp_path, monkeypatch):
    for name in ("plot_curves", "plot_features", "plot_angles"):  # slow, and drawn by the command's test
        monkeypatch.setattr(figures, name, lambda *arguments: None)

    def start(
        folder="run", data=shapes, checkpoint=None, hardware=None, method="softmax", epochs=1, **choices
    ):
        backbone = load_backbone(TINY, checkpoint, 32, pretrained=False)
        settings = Settings(method, epochs=epochs, batch_size=32, flip=False, **choices)
        hardware = hardware or Hardware.choose("cpu", workers=0)
        return train(backbone, labelled_images(data), settings, tmp_path / folder, hardware=hardware)

    return start


def history(best, column):
    with best.with_name("history.csv").open() as table:
        return [float(row[column] or "nan") for row in csv.DictReader(table)]


def test_train_export_and_classify(run_cli, own_cache, tiles, tmp_path):
    options = ("--backbone", "mobilenet-small", "--size", 32, "--epochs", 1, "--fine-tune-epochs", 1)
    trained = run_cli("train", "--data", tiles, *options, cwd=tmp_path)
    best = tmp_path / trained.stdout.strip()
    assert best == tmp_path / "runs/mobilenet-small-supcon/best.safetensors"
    assert "Epoch 2/2" in trained.stderr
    assert all(Image.open(best.with_name(f"{name}.png")).width > 500 for name in ("curves", "tsne", "angles"))

    exported = run_cli("export", "--checkpoint", best)
    assert "leaked" not in exported.stderr
    (message,) = exported.stderr.splitlines()
    manifest = Bundle(exported.stdout.strip()).manifest
    assert (manifest.preprocessing.size, manifest.license) == (32, "apache-2.0")
    assert manifest.provenance["training"].startswith("supcon on 8 classes")

    model = message.split("--model ")[1]
    answers = run_cli(
        "classify", "--support", tiles, "--query", tiles / "Forest", "--model", model, "--format", "csv"
    )
    assert len(answers.stdout.splitlines()) == 5


@pytest.mark.parametrize("method", ["supcon", "self-compacting", "softmax"])
def test_each_method_learns_to_tell_unseen_classes_apart(run_tiny, method):
    stages = {"epochs": 6, "fine_tune_epochs": 0} if method == "supcon" else {"epochs": 12}
    accuracies = history(run_tiny(method=method, learning_rate=3e-3, **stages), "accuracy")
    assert max(accuracies[1:]) > accuracies[0] + 15


@pytest.mark.parametrize("stopped_in", [1, 2, 3, 4])
def test_a_resumed_run_ends_as_an_unbroken_one_does(run_tiny, tiles, monkeypatch, stopped_in):
    choices = {"data": tiles, "method": "supcon", "epochs": 2, "fine_tune_epochs": 2}
    unbroken, save = run_tiny("unbroken", **choices), RunFolder.save

    def save_or_stop(folder, epoch, *state):
        if epoch.number == stopped_in:
            raise KeyboardInterrupt
        save(folder, epoch, *state)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(RunFolder, "save", save_or_stop)
        run_tiny(**choices)
    resumed = run_tiny(**choices, hardware=Hardware.choose("cpu", workers=stopped_in % 2))

    last_weights = [load_data(best.with_name("state.pt"))["network"] for best in (resumed, unbroken)]
    torch.testing.assert_close(*last_weights, rtol=0, atol=0)
    assert resumed.read_bytes() == unbroken.read_bytes()


def test_another_run_never_overwrites_this_one(run_tiny, tiles):
    best = run_tiny(data=tiles)
    kept = best.read_bytes()
    with pytest.raises(InputError, match="differs in learning rate: "):
        run_tiny(data=tiles, learning_rate=0.5)
    with pytest.raises(InputError, match="differs in images"):
        run_tiny()
    best.with_name("state.pt").unlink()
    with pytest.raises(InputError, match="would be lost"):
        run_tiny(data=tiles)
    assert best.read_bytes() == kept


@pytest.mark.parametrize(("accuracies", "kept"), [([50, 60, 70, 65], 2), ([80, 60, 70, 65], 0)])
def test_the_best_epoch_is_kept_even_if_it_is_the_start(
    run_tiny, tiles, save_weights, monkeypatch, accuracies, kept
):
    scores = iter(accuracies)
    monkeypatch.setattr(run, "episode_accuracy", lambda *arguments: (next(scores), 1.0))
    start = save_weights(TINY)
    best = load_backbone(None, run_tiny(data=tiles, checkpoint=start, epochs=3))
    assert best.provenance["training"].endswith(f"epoch {kept}")
    assert (best.fingerprint() == load_backbone(TINY, start).fingerprint()) == (kept == 0)


def test_mixed_precision_follows_full_precision(run_tiny):
    full, mixed = (run_tiny(str(on), hardware=Hardware.choose("cpu", on, 0)) for on in (False, True))
    assert history(mixed, "loss")[1] != history(full, "loss")[1]
    assert history(mixed, "loss")[1] == pytest.approx(history(full, "loss")[1], rel=0.05)


@pytest.mark.gpu
def test_a_gpu_trains_in_mixed_precision(run_tiny):
    hardware = Hardware.choose("cuda")
    accuracies = history(run_tiny(epochs=12, learning_rate=3e-3, hardware=hardware), "accuracy")
    assert hardware.half is not None
    assert max(accuracies[1:]) > accuracies[0] + 15


def test_divergence_is_an_error_and_leaves_no_checkpoint(run_tiny, tmp_path):
    with pytest.raises(EdgeFSLError, match="diverged in epoch 1"):
        run_tiny(learning_rate=1e30)
    assert not (tmp_path / "run/best.safetensors").exists()
    assert run_tiny(learning_rate=1e-3).exists()


def test_an_unreadable_image_is_named_before_training(run_tiny, tiles, tmp_path, monkeypatch):
    data = shutil.copytree(tiles, tmp_path / "data")
    (data / "River/broken.jpg").write_text("no image")
    monkeypatch.delattr(Learner, "run_epoch")
    with pytest.raises(ImageError, match=r"broken\.jpg"):
        run_tiny(data=data)


def test_training_sees_turned_and_deep_images_as_the_runtime_does(tmp_path):
    ramp = np.add.outer(np.arange(40), 3 * np.arange(60))
    turned, exif = Image.fromarray(ramp.astype(np.uint8)), Image.Exif()
    exif[0x0112] = 6
    turned.save(tmp_path / "turned.jpg", exif=exif)
    for name, gain in (("dim", 4), ("bright", 16)):
        Image.fromarray((ramp * gain).astype(np.uint16)).save(tmp_path / f"{name}.png")
    paths, preprocessing = (
        sorted(tmp_path.iterdir()),
        load_backbone(TINY, None, 32, pretrained=False).preprocessing,
    )

    training = TrainingSet({"all": paths}, preprocessing)
    bright, dim, _ = seen = np.stack([training.image(index).resize((32, 32)) for index in range(3)])
    np.testing.assert_allclose(seen.astype(int), read_pixels(paths, preprocessing), atol=4)
    assert bright.mean() / dim.mean() == pytest.approx(4, rel=0.05)


def test_angles_are_between_each_pair_of_weights():
    np.testing.assert_allclose(figures.head_angles(np.array([[2.0, 0], [0, 1], [-1, 1]])), [90, 135, 45])
