"""A three-way merge, which keeps what another writer saved to the same file in the meantime."""

from dataclasses import asdict, replace

import numpy as np

from edgefsl.errors import InputError
from edgefsl.support.example import Example, classes_for
from edgefsl.support.support_set import SupportSet


def merged(base: SupportSet, ours: SupportSet, theirs: SupportSet) -> SupportSet:
    """`ours`, with the changes that lead from `base` to `theirs`. Where both changed a setting, ours stands.

    An example whose features don't hold for the result is left without them.
    """
    if theirs.model not in (base.model, ours.model):
        raise InputError("another writer changed this file's model: load it again, or save elsewhere")
    if theirs.roi not in (base.roi, ours.roi) and ours.roi != base.roi:
        raise InputError("another writer changed this file's roi: load it again, or save elsewhere")
    changed = {
        name: value for name, value in asdict(ours.settings).items() if value != getattr(base.settings, name)
    }
    untouched = {name for name in theirs.derived if ours.derived.get(name) is base.derived.get(name)}
    derived = {name: theirs.derived[name] for name in untouched}
    derived |= {name: one for name, one in ours.derived.items() if one is not base.derived.get(name)}
    result = replace(ours, settings=replace(theirs.settings, **changed), derived=derived)
    if ours.crop == base.crop:
        result = replace(result, roi=theirs.roi, frame_size=theirs.frame_size)
    same_adaptation = np.array_equal(np.asarray(base.unlabelled), np.asarray(ours.unlabelled))
    if same_adaptation and (theirs.model, theirs.roi) == (result.model, result.roi):
        result = replace(result, unlabelled=theirs.unlabelled)

    before, after = _by_key(base), _by_key(theirs)
    if before.keys() == after.keys() and result.crop == ours.crop:
        return result
    kept = [example for key, example in _by_key(ours).items() if key in after or key not in before]
    labels = classes_for(set(theirs.classes), sorted({example.label for example in kept}))
    added = [replace(one, label=labels[one.label]) for key, one in after.items() if key not in before]
    return result.with_examples([*result.adopted(ours, kept), *result.adopted(theirs, added)])


def _by_key(support: SupportSet) -> dict[tuple[str, str], Example]:
    return {(example.label, example.id): example for example in support.examples}
