"""What a user asks of a run, and the stages that follow from it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from edgefsl.errors import InputError


@dataclass(frozen=True)
class Settings:
    """Everything that shapes a run's result. None leaves a choice to the recipe."""

    method: str  # "supcon", "self-compacting" or "softmax"
    recipe: str = "auto"  # or a name in RECIPES
    linear_head: bool = False  # for softmax, in place of the cosine head
    epochs: int | None = None
    fine_tune_epochs: int | None = None  # for supcon; 0 skips that stage
    batch_size: int | None = None
    learning_rate: float | None = None
    flip: bool = True
    seed: int = 0

    def __post_init__(self) -> None:
        if self.linear_head and self.method != "softmax":
            raise InputError(f"the linear head is an option of softmax, not of {self.method}")
        if self.fine_tune_epochs is not None and self.method != "supcon":
            raise InputError(f"only supcon has a fine-tuning stage; {self.method} takes --epochs")
        if self.learning_rate is not None and not 0 < self.learning_rate < math.inf:
            raise InputError(f"the learning rate must be a finite number above 0, not {self.learning_rate}")


@dataclass(frozen=True)
class Stage:
    loss: str  # "contrastive", "linear", "cosine" or "self-compacting"
    epochs: int
    batch_size: int
    optimizer: str  # "sgd" or "adamw"
    learning_rate: float
    weight_decay: float
    schedule: Callable[[float], float]  # the share of the stage that is done, to a factor on the rate
    min_crop: float  # as a share of the image's area
    rand_augment: int = 0  # the magnitude, of 30
    head_from_means: bool = False  # for a network that has already learnt something

    @property
    def views(self) -> int:
        return 2 if self.loss == "contrastive" else 1


@dataclass(frozen=True)
class Recipe:
    name: str
    classifying: Stage  # the one stage of softmax and of self-compacting
    contrastive: Stage
    fine_tuning: Stage


def warm_cosine(warm_up: float) -> Callable[[float], float]:
    def factor(done: float) -> float:
        if done < warm_up:
            return 0.02 + 0.98 * done / warm_up
        return 0.001 + 0.999 * (1 + math.cos(math.pi * done)) / 2

    return factor


def tenth_after(*milestones: float) -> Callable[[float], float]:
    return lambda done: 0.1 ** sum(done >= milestone for milestone in milestones)


# Each recipe's stages. Schedules stretch with the number of epochs.
PAPER = Recipe(
    "paper",
    classifying=Stage("cosine", 200, 200, "sgd", 0.1, 1e-3, tenth_after(0.25, 0.5, 0.75), 0.2),
    contrastive=Stage("contrastive", 1000, 256, "sgd", 0.5, 1e-4, warm_cosine(0.01), 0.2, rand_augment=20),
    fine_tuning=Stage("linear", 5, 256, "sgd", 0.05, 1e-4, tenth_after(0.4, 0.6), 0.2),
)


def _adamw_recipe(name: str, rate: float, pretrained: bool) -> Recipe:
    stage = Stage("cosine", 20, 64, "adamw", rate, 0.01, warm_cosine(0.1), 0.5)
    return Recipe(
        name,
        classifying=replace(stage, head_from_means=pretrained),
        contrastive=replace(stage, loss="contrastive", rand_augment=5),
        fine_tuning=replace(stage, epochs=5, learning_rate=rate / 3, head_from_means=True),
    )


# The papers' rates would erase pretrained weights, and from scratch they take thousands of steps to pay off.
ADAPT = _adamw_recipe("adapt", 3e-4, pretrained=True)
SHORT = _adamw_recipe("short", 1e-3, pretrained=False)
RECIPES = {recipe.name: recipe for recipe in (PAPER, ADAPT, SHORT)}
MIN_PAPER_STEPS = 3000


def choose_recipe(settings: Settings, pretrained: bool, images: int) -> Recipe:
    if settings.recipe != "auto":
        return RECIPES[settings.recipe]
    if pretrained:
        return ADAPT
    stage = plan_stages(settings, PAPER)[0]
    cut_short = settings.epochs and stage.epochs * max(1, images // stage.batch_size) < MIN_PAPER_STEPS
    return SHORT if cut_short else PAPER


def plan_stages(settings: Settings, recipe: Recipe) -> list[Stage]:
    if settings.method == "supcon":
        stages = [recipe.contrastive, recipe.fine_tuning]
    elif settings.method == "softmax":
        stages = [replace(recipe.classifying, loss="linear" if settings.linear_head else "cosine")]
    else:
        stages = [replace(recipe.classifying, loss="self-compacting")]
    rate_factor = (settings.learning_rate or stages[0].learning_rate) / stages[0].learning_rate
    return [
        replace(
            stage,
            epochs=stage.epochs if epochs is None else epochs,
            batch_size=settings.batch_size or stage.batch_size,
            learning_rate=stage.learning_rate * rate_factor,
        )
        for stage, epochs in zip(stages, (settings.epochs, settings.fine_tune_epochs), strict=False)
        if epochs != 0
    ]
