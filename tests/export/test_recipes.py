import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgefsl.errors import InputError
from edgefsl_export.training.data import epoch_order
from edgefsl_export.training.recipes import PAPER, Settings, choose_recipe, plan_stages
from edgefsl_export.training.splitting import split_classes


def rates(stage, epochs):
    return [stage.learning_rate * stage.schedule(epoch / stage.epochs) for epoch in epochs]


def test_the_paper_recipe_has_the_papers_rates():
    contrastive, fine_tuning = plan_stages(Settings("supcon"), PAPER)
    (compacting,) = plan_stages(Settings("self-compacting"), PAPER)
    assert rates(contrastive, [0, 10, 1000]) == pytest.approx([0.01, 0.5, 5e-4], rel=1e-3)
    assert rates(fine_tuning, range(5)) == pytest.approx([0.05, 0.05, 0.005, 0.0005, 0.0005])
    assert rates(compacting, [0, 49, 50, 100, 199]) == pytest.approx([0.1, 0.1, 0.01, 0.001, 0.0001])


@pytest.mark.parametrize(
    ("epochs", "pretrained", "images", "name"),
    [
        (None, False, 100, "paper"),
        (50, False, 38_400, "paper"),
        (20, False, 3000, "short"),
        (None, True, 100, "adapt"),
    ],
)
def test_the_recipe_follows_the_weights_and_the_length_of_the_run(epochs, pretrained, images, name):
    assert choose_recipe(Settings("supcon", epochs=epochs), pretrained, images).name == name


def test_fine_tuning_can_be_skipped():
    assert [stage.loss for stage in plan_stages(Settings("supcon", fine_tune_epochs=0), PAPER)] == [
        "contrastive"
    ]


@pytest.mark.parametrize(
    "choices",
    [
        {"method": "supcon", "linear_head": True},
        {"method": "softmax", "fine_tune_epochs": 1},
        {"method": "softmax", "learning_rate": float("nan")},
    ],
)
def test_settings_that_would_be_ignored_or_are_senseless_are_refused(choices):
    with pytest.raises(InputError):
        Settings(**choices)


@given(st.lists(st.integers(1, 300), min_size=2, max_size=12))
def test_an_epoch_shares_its_images_by_the_root_of_each_class(sizes):
    targets = np.repeat(np.arange(len(sizes)), sizes)
    order = epoch_order(targets, np.random.default_rng(0))
    assert len(order) == len(targets)
    np.testing.assert_allclose(
        np.bincount(targets[order]), np.sqrt(sizes) / np.sqrt(sizes).sum() * sum(sizes), atol=1
    )


def test_equal_classes_are_simply_shuffled():
    assert sorted(epoch_order(np.arange(30) % 5, np.random.default_rng(0))) == list(range(30))


def classes_of(**sizes):
    return {label: [f"{label}{index}" for index in range(size)] for label, size in sizes.items()}


def test_held_out_classes_are_unseen_and_can_make_episodes():
    training, validation = split_classes(classes_of(a=1, b=9, c=1, d=2, e=1), None, seed=0)
    assert (list(training), list(validation)) == (["a", "c", "e"], ["b", "d"])


@pytest.mark.parametrize(
    ("classes", "validation", "message"),
    [
        (classes_of(a=9, b=9, c=9), None, "needs 4 classes"),
        (classes_of(a=9, b=9), classes_of(b=9, c=9), "both have b"),
        (classes_of(a=9, b=9), classes_of(c=9, d=1), "validation needs 2 or more classes"),
        (classes_of(a=9), classes_of(c=9, d=9), "training needs 2 or more classes"),
    ],
)
def test_classes_that_cannot_be_split_are_refused(classes, validation, message):
    with pytest.raises(InputError, match=message):
        split_classes(classes, validation, seed=0)
