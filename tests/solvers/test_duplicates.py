"""Copies of an example, and frames of one view, count as one example."""

import io

import numpy as np
import pytest
from clusters import clusters
from PIL import Image, ImageEnhance

from edgefsl import solve
from edgefsl.images import Framing, as_sources
from edgefsl.solvers import Features, PooledHead
from edgefsl.solvers.duplicates import duplicate_groups, is_near_duplicate


def saved_again(image, _):
    file = io.BytesIO()
    image.save(file, "JPEG")
    return Image.open(file)


def resized(image, _):
    return image.resize((image.width * 2 // 3, image.height * 2 // 3))


def with_sensor_noise(image, random):
    pixels = np.asarray(image)
    return Image.fromarray(np.clip(pixels + random.normal(0, 2, pixels.shape), 0, 255).astype(np.uint8))


def shaken(image, random):
    box = (np.array([0, 0, 1, 1]) + random.uniform(0, 0.03, 4) * [1, 1, -1, -1]) * np.tile(image.size, 2)
    return ImageEnhance.Brightness(image.resize(image.size, box=tuple(box))).enhance(
        random.uniform(0.95, 1.05)
    )


def mirrored(image, _):
    return image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)


def augmented(image, random):
    box = (np.array([0, 0, 1, 1]) + random.uniform(0, 0.15, 4) * [1, 1, -1, -1]) * np.tile(image.size, 2)
    return image.resize(image.size, box=tuple(box)).transpose(Image.Transpose(random.integers(2)))


every_change = pytest.mark.parametrize("change", [saved_again, resized, with_sensor_noise, shaken])


def encode(encoder, paths, change=lambda image, _: image):
    random = np.random.default_rng(0)
    images = [change(Image.open(path).convert("RGB"), random) for path in paths]
    return encoder.encode(as_sources(images), Framing()).features


def rejected(support, targets, queries, spread):
    head = PooledHead(support, targets, spread, alone=True)
    return (head.predict(queries).novelty > head.threshold()).mean()


@every_change
@pytest.mark.parametrize(("classes", "shots"), [(4, 5), (4, 1), (1, 5), (1, 1)])
def test_copies_of_the_examples_reject_no_more_known_images(
    encoder, examples, queries, change, classes, shots
):
    folders = sorted((examples / "support").iterdir())[:classes]
    paths = [path for folder in folders for path in sorted(folder.iterdir())[:shots]]
    support = Features.concatenate([encode(encoder, paths), encode(encoder, paths * 2, change)])
    targets = np.tile(np.arange(classes).repeat(shots), 3)
    known, spread = encode(encoder, queries[: 3 * classes]), encoder.bundle.manifest.spread
    without = rejected(support[: len(paths)], targets[: len(paths)], known, spread)
    assert rejected(support, targets, known, spread) <= without + 1 / 12


@pytest.mark.parametrize(
    ("change", "shots", "copies"), [(mirrored, 1, 1), (augmented, 5, 1), (augmented, 3, 2)]
)
def test_augmented_copies_count_as_one_example(encoder, examples, queries, change, shots, copies):
    paths = [
        path
        for folder in sorted((examples / "support").iterdir())
        for path in sorted(folder.iterdir())[:shots]
    ]
    support = Features.concatenate([encode(encoder, paths), encode(encoder, paths * copies, change)])
    targets, spread = np.tile(np.arange(4).repeat(shots), 1 + copies), encoder.bundle.manifest.spread
    assert len(set(duplicate_groups(support, targets, spread))) == len(paths)
    assert rejected(support, targets, encode(encoder, queries), spread) <= 1 / 12


@pytest.mark.parametrize("name", ["eurosat", "neu"])
def test_jpeg_copies_of_small_and_of_grainy_images_are_found(encoder, shared_data, name):
    paths = [
        path for folder in sorted((shared_data / name).iterdir())[:5] for path in sorted(folder.iterdir())[:4]
    ]
    support = Features.concatenate([encode(encoder, paths), encode(encoder, paths, saved_again)])
    groups = duplicate_groups(support, np.tile(np.arange(5).repeat(4), 2), encoder.bundle.manifest.spread)
    assert (groups[:20] == groups[20:]).mean() >= 0.85
    assert groups.max() >= 15


def test_parts_under_a_fixed_camera_still_keep_other_objects_out(encoder, shared_data, queries):
    parts = [
        sorted((shared_data / "inspection" / name / "good").iterdir())[:8] for name in ("bottle", "screw")
    ]
    others, spread = encode(encoder, queries), encoder.bundle.manifest.spread
    assert rejected(encode(encoder, parts[0]), np.zeros(8, int), others, spread) == 1
    assert rejected(encode(encoder, parts[0] + parts[1]), np.arange(2).repeat(8), others, spread) == 1


@every_change
def test_a_frame_of_the_same_view_is_told_from_a_new_one(encoder, queries, change):
    views, spread = encode(encoder, queries[:3]), encoder.bundle.manifest.spread
    assert is_near_duplicate(encode(encoder, queries[1:2], change), views, spread)
    assert not is_near_duplicate(views[2:], views[:2], spread)
    assert not is_near_duplicate(views[2:], views[:0], spread)


def test_solve_counts_repeated_examples_once():
    support, labels, queries, _ = clusters([1, 3, 2], [10] * 3)
    repeated = [0, 0, 0, 0, 1, 2, 3, 4, 5, 5]
    np.testing.assert_allclose(
        solve(support[repeated], labels[repeated], queries), solve(support, labels, queries), atol=1e-3
    )


def test_a_slow_pan_is_thinned_but_not_joined_into_one_example():
    angles = np.linspace(0, np.pi / 2, 900)
    frames = np.stack([np.cos(angles), np.sin(angles)], axis=1).astype(np.float32)
    groups = duplicate_groups(Features(frames), np.zeros(900, int), spread=0.1)
    assert 5 < groups.max() < 20
