"""The choices that are saved with a classifier."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from numbers import Integral, Real
from typing import Any, TypedDict

from edgefsl._util import choices
from edgefsl._util.labels import class_for
from edgefsl.errors import InputError
from edgefsl.images import Region
from edgefsl.images.resize import Size
from edgefsl.locating.regions import MAX_REGIONS, Grid, checked_grid, checked_name

Roi = Sequence[int] | Mapping[str, Sequence[int]]


class SettingOptions(TypedDict, total=False):
    """The settings as keywords. `Classifier` documents them."""

    roi: Roi | None
    frame_size: Size | None
    grid: Sequence[int] | None
    ignore: Sequence[Sequence[int]] | None
    idle: str | None
    find: bool
    expect: int | Mapping[str, int] | None
    normal: str | None
    resolution: int
    false_rejects: float
    reject: bool
    min_confidence: float


@dataclass(frozen=True)
class Settings:
    """Checked, and in one form, so that equal choices compare equal. Their classes need not have examples."""

    roi: Region | None = None
    regions: tuple[tuple[str, Region], ...] = ()  # named ones, in place of `roi`
    frame_size: Size | None = None  # of the frames that the regions count pixels of
    grid: Grid | None = None
    ignore: tuple[Region, ...] = ()
    idle: str | None = None
    find: bool = True
    expect: int | Mapping[str, int] | None = None
    normal: str | None = None
    resolution: int = choices.DEFAULT_RESOLUTION
    false_rejects: float = choices.DEFAULT_FALSE_REJECTS
    reject: bool = False
    min_confidence: float = 0.0

    def __post_init__(self) -> None:
        checked = {
            "roi": Region.of(self.roi),
            "regions": tuple((checked_name(name), _region(name, region)) for name, region in self.regions),
            "grid": None if self.grid is None else checked_grid(self.grid),
            "ignore": tuple(_region("each area to ignore", area) for area in _items("ignore", self.ignore)),
            "find": _flag("find", self.find),
            "reject": _flag("reject", self.reject),
            "expect": _expected(self.expect),
            "min_confidence": float(_within("min_confidence", self.min_confidence, 0, 1)),
            "false_rejects": float(
                _within(
                    "false_rejects", self.false_rejects, choices.MIN_FALSE_REJECTS, choices.MAX_FALSE_REJECTS
                )
            ),
            "resolution": int(
                _within("resolution", self.resolution, choices.MIN_RESOLUTION, choices.MAX_RESOLUTION)
            ),
        }
        vars(self).update(checked)
        vars(self)["frame_size"] = (
            _size(self.frame_size) if self.frame_size is not None and self.areas else None
        )
        self._check_regions()
        normal, idle = (None if label is None else class_for(label, ()) for label in (self.normal, self.idle))
        if normal and idle and class_for(normal, [idle]) == idle:
            raise InputError(f"{self.normal} cannot be both the normal class and the idle one")

    @property
    def areas(self) -> list[Region]:
        """Every region that is given in pixels."""
        named = [region for _, region in self.regions]
        return [region for region in (self.roi, *named, *self.ignore) if region is not None]

    @property
    def has_regions(self) -> bool:
        return bool(self.regions or self.grid)

    def changed(self, **given: Any) -> "Settings":
        """With some `SettingOptions`."""
        if unknown := given.keys() - {field.name for field in fields(self)}:
            known = ", ".join(SettingOptions.__annotations__)
            raise InputError(f"there is no setting named {min(unknown)}: the settings are {known}")
        defaults = vars(Settings())
        given = {name: defaults[name] if value is None else value for name, value in given.items()}
        if isinstance(roi := given.get("roi"), Mapping):
            given |= {"roi": None, "regions": tuple(roi.items())}
        elif "roi" in given:
            given.setdefault("regions", ())
        return replace(self, **given) if given else self

    def renamed(self, names: Mapping[str, str]) -> "Settings":
        """With new names for some classes."""

        def follow(label: str) -> str:
            return names.get(class_for(label, names), label)

        expect = self.expect
        if isinstance(expect, Mapping):
            expect = {follow(label): count for label, count in expect.items()}
        normal, idle = (label and follow(label) for label in (self.normal, self.idle))
        return replace(self, normal=normal, idle=idle, expect=expect)

    def _check_regions(self) -> None:
        if len(dict(self.regions)) < len(self.regions):
            raise InputError("two regions have the same name")
        count = max(len(self.regions), 1) * math.prod(self.grid or ())
        if max(count, len(self.ignore)) > MAX_REGIONS:
            raise InputError(
                f"there may be {MAX_REGIONS} regions or cells, not {max(count, len(self.ignore))}"
            )
        if not self.frame_size:
            return
        frame = Region(0, 0, *self.frame_size)
        if outside := [area for area in self.areas if not area.is_within(frame)]:
            size = "{}×{}".format(*self.frame_size)
            raise InputError(f"the frame is too small: roi {outside[0]} reaches outside its {size} pixels")
        for region in dict(self.regions).values() or [self.roi or frame]:
            if any(map(region.is_within, self.ignore)):
                raise InputError(f"all of {region} is ignored, so nothing there would be seen")


def _items(name: str, value: Any) -> list[Any]:
    if not isinstance(value, Iterable):
        raise InputError(f"{name} must be a list, not {value!r}")
    return list(value)


def _region(name: str, numbers: Any) -> Region:
    if not isinstance(numbers, Iterable) or (region := Region.of(tuple(numbers))) is None:
        raise InputError(f"{name} must be four whole numbers (x, y, width, height), not {numbers!r}")
    return region


def _size(numbers: Any) -> Size:
    sides = _items("frame_size", numbers)
    if len(sides) != 2 or not all(isinstance(side, Integral) and int(side) > 0 for side in sides):
        raise InputError(f"frame_size must be two whole numbers (width, height), not {numbers!r}")
    return int(sides[0]), int(sides[1])


def _flag(name: str, value: object) -> bool:
    if value not in (True, False):
        raise InputError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def _within(name: str, value: object, low: float, high: float) -> float:
    if not (isinstance(value, Real) and low <= float(value) <= high):
        raise InputError(f"{name} must be from {low} to {high}, not {value!r}")
    return float(value)


def _expected(expect: object) -> int | dict[str, int] | None:
    if isinstance(expect, Mapping):
        counts = {class_for(label, ()): _count(count) for label, count in expect.items()}
        return dict(sorted(counts.items())) or None
    return None if expect is None else _count(expect)


def _count(count: object) -> int:
    if isinstance(count, bool) or not isinstance(count, Integral) or int(count) < 0:
        raise InputError(f"expect must be a whole number from 0, or one for each label, not {count!r}")
    return int(count)
