"""Applying one change to another version of a support set: to merge two writers' files, and to undo."""

from collections import defaultdict
from dataclasses import replace

from edgefsl._util.labels import class_for, classes_for
from edgefsl.errors import InputError
from edgefsl.support.support_set import SupportSet, distinct

REGION_SETTINGS = ("roi", "regions", "grid", "ignore", "frame_size")  # these count the same frame's pixels


def merged(base: SupportSet, ours: SupportSet, theirs: SupportSet) -> SupportSet:
    """The changes of two writers who both began at `base`. Where both changed a setting, ours stands."""
    if theirs.digest == base.digest:
        return ours
    if theirs.model not in (base.model, ours.model):
        raise InputError("another writer changed this file's model: load it again, or save elsewhere")
    if len({_regions(base), _regions(ours), _regions(theirs)}) == 3:
        raise InputError("another writer changed this file's regions: load it again, or save elsewhere")
    known = {example.id for example in base.examples}
    distinct(one for one in ours.examples + theirs.examples if one.id not in known)
    return _applied(base, ours, replace(theirs, model=ours.model))


def reverted(support: SupportSet, before: SupportSet, after: SupportSet) -> SupportSet:
    """`support`, without the one change that led from `before` to `after`. Later changes stay."""
    return _applied(after, before, support)


def _applied(old: SupportSet, new: SupportSet, target: SupportSet) -> SupportSet:
    """Make the change from `old` to `new` in `target`, where classes may have been renamed meanwhile."""
    renames = _renames(old, target)
    old_labels, new_labels = _labels(old), _labels(new)
    changed = {key for key in old_labels | new_labels if old_labels.get(key) != new_labels.get(key)}
    kept = [example for example in target.examples if example.id not in changed]
    names = classes_for(set(new.classes), sorted({example.label for example in kept})) | renames
    placed = [replace(one, label=names[one.label]) for one in new.examples if one.id in changed]

    was, wanted = (vars(one.settings.renamed(renames)) for one in (old, new))
    settings = {name: value for name, value in wanted.items() if value != was[name]}
    if _regions(old) != _regions(new):
        settings |= {name: wanted[name] for name in REGION_SETTINGS}
    same_calibration = (old.calibration and old.calibration.key) == (new.calibration and new.calibration.key)
    return replace(
        target,
        settings=replace(target.settings, **settings),
        calibration=(target if same_calibration else new).calibration,
        adaptation=(target if old.adaptation_key == new.adaptation_key else new).adaptation,
        derived={**new.derived, **target.derived},
    ).with_examples(kept + placed)


def _renames(old: SupportSet, new: SupportSet) -> dict[str, str]:
    """The classes of `old` whose remaining examples, and no other class's, have one other label in `new`."""
    now = _labels(new)
    heirs, sources = defaultdict(set), defaultdict(set)
    for example in old.examples:
        if example.id in now:
            heirs[example.label].add(now[example.id])
            sources[now[example.id]].add(example.label)
    found = {
        label: heir for label, (heir, *others) in heirs.items() if not others and sources[heir] == {label}
    }
    for role in "normal", "idle":
        label, heir = (
            class_for(name, one.classes) if (name := getattr(one.settings, role)) else None
            for one in (old, new)
        )
        if label and heir and (label == heir or label not in new.classes):
            found[label] = heir  # a role shows where its class went, also one that has no examples
    return {label: heir for label, heir in found.items() if label != heir}


def _labels(support: SupportSet) -> dict[str, str]:
    return {example.id: example.label for example in support.examples}


def _regions(support: SupportSet) -> tuple[object, ...]:
    return tuple(getattr(support.settings, name) for name in REGION_SETTINGS if name != "frame_size")
