"""Labelled images as people keep them: in class folders, in split folders, or with a labels CSV."""

import logging
import re
from collections.abc import Mapping, Sequence
from itertools import combinations
from pathlib import Path

import numpy as np

from edgefsl._util.files import StrPath
from edgefsl._util.kinds import IMAGE_SUFFIXES, Kind, kind_of, wrong_kind
from edgefsl._util.labels import classes_for, label_key, normal_label
from edgefsl.errors import InputError
from edgefsl.images.discover import images_under, is_clutter, leads_back, log_ignored
from edgefsl.images.labels_csv import read_labels
from edgefsl.images.sorting import RESERVED_FOLDERS, folder_label, label_folder
from edgefsl.images.splits import split_role, split_roles

log = logging.getLogger(__name__)

Classes = Mapping[str, Sequence[Path]]

IMAGES_FOLDER = re.compile(r"(?i)images?|imgs?|photos?|data")
TABLE_SUFFIXES = (".csv", ".tsv")
# Of several tables in one folder, the first of these that is there holds the labels.
TABLE_NAMES = ("_classes", "labels", "train_labels", "train")
# Hidden folders in which systems and tools keep copies of images.
TOOL_FOLDER = re.compile(
    r"(?i)^\._|git|svn|dvc|venv|ipynb|thumb|trash|cache|te?mp|apple|picasa|sync|version|snap|backup|hidden"
)
MASK_FOLDER = re.compile(r"(?i)(\w.*[-_ ])?(masks|gt|ground.?truths?)|mask|annotations?|segmentations?")
MASK_AFFIX = re.compile(r"(?i)^(mask|gt)[-_. ]|[-_. ](mask|gt|label|seg(mentation)?)$")
PHOTO_SUFFIXES = {".jpg", ".jpeg", ".heic"}  # a phone may save one photo under two of these


def is_dataset(path: StrPath) -> bool:
    """Whether `path` is a folder or a labels CSV, as opposed to a saved classifier."""
    is_table = Path(path).suffix.lower() in TABLE_SUFFIXES and kind_of(path) is not Kind.CLASSIFIER
    return is_table or Path(path).is_dir()


def find_classes(data: StrPath, split: StrPath | None = None) -> dict[str, list[Path]]:
    """The images of each class to learn from. Of split folders, only the training split is read.

    Args:
        data: A folder of class folders or of split folders, a folder with a labels CSV, or that CSV.
        split: A labels CSV that picks images from the folder `data`.
    """
    return _read(Path(data), split, only_training=True)


def labelled_images(data: StrPath, split: StrPath | None = None) -> dict[str, list[Path]]:
    """The images of each class to measure on: as `find_classes`, but from every labelled split."""
    return _read(Path(data), split, only_training=False)


def loose_images(data: StrPath) -> list[Path]:
    """The images of a folder that gives no labels, having no subfolders and no CSV. Empty for any other."""
    folder = Path(data)
    return (
        images_under(folder) if folder.is_dir() and not (_subfolders(folder) or _labels_table(folder)) else []
    )


def flatten(classes: Classes) -> tuple[list[Path], np.ndarray]:
    """Every image, and the number of its class (N,)."""
    paths = [path for members in classes.values() for path in members]
    return paths, np.repeat(np.arange(len(classes)), [len(members) for members in classes.values()])


def _read(data: Path, split: StrPath | None, only_training: bool) -> dict[str, list[Path]]:
    if split is not None:
        return read_labels(split, data, only_training)
    if not data.exists():
        raise InputError(f"{data} is not a folder; it should hold one subfolder of images for each class")
    if not is_dataset(data):
        raise InputError(wrong_kind(data, "a folder of classes or a labels CSV"))
    if not data.is_dir():
        return read_labels(data, data.parent, only_training)
    splits = _splits(data)
    training = [path for path, role in splits.items() if role == "train"]
    chosen = training if only_training and training else list(dict.fromkeys([*training, *splits]))
    if chosen:
        names = [path.relative_to(data).parts[0] for path in chosen]
        others = ", ".join(path.name for path in _subfolders(data) if path.name not in names) or "nothing"
        log.info("%s holds splits: reading %s, and leaving out %s", data, ", ".join(names), others)
    classes: dict[str, list[Path]] = {}
    for folder in chosen or [data]:
        found = _read_folder(folder, only_training)
        for label, known in classes_for(set(found), list(classes)).items():
            classes.setdefault(known, []).extend(found[label])
    return {label: sorted(classes[label], key=str) for label in sorted(classes)}


def _splits(root: Path) -> dict[Path, str]:
    """The subfolders that are splits with labels, and the role of each. Empty if they are classes."""
    folders = _subfolders(root)
    named = zip(folders, split_roles([path.name for path in folders]), strict=True)
    roles = {_unnested(path): role for path, role in named if role}
    if len(set(roles.values())) < 2 and not (len(folders) == 1 and "train" in roles.values()):
        return {}  # such as test_pass and test_fail
    contents = {path: {label_key(child.name) for child in _subfolders(path)} for path in roles}
    labelled = {path: role for path, role in roles.items() if contents[path] or _labels_table(path)}
    share_classes = any(a & b or not a | b for a, b in combinations(map(contents.__getitem__, labelled), 2))
    if labelled and (len(roles) == len(folders) or (share_classes and "train" in roles.values())):
        return labelled
    if 2 * len(roles) <= len(folders) or _labels_table(root):
        return {}
    raise InputError(
        f"{' and '.join(path.name for path in roles)} in {root} may be splits or classes: give each split "
        "a subfolder for each class, name one split, or list each image and its label in labels.csv"
    )


def _read_folder(root: Path, only_training: bool) -> dict[str, list[Path]]:
    if table := _labels_table(root):
        classes = read_labels(table, root, only_training)
        log.info(
            "%s: reading %d of %d images", table, sum(map(len, classes.values())), len(images_under(root))
        )
        return classes
    _refuse_hidden_classes(root)
    classes = {}
    ignored: list[Path] = []
    for path in _entries(root):
        if only_training and path.name in RESERVED_FOLDERS:
            raise InputError(f"{path} is no class: move its images into their classes, or remove it")
        if path.is_dir():
            if not (images := images_under(path, ignored)):
                raise InputError(f"the class folder {path} has no images: add some, or remove the folder")
            classes.setdefault(normal_label(folder_label(path.name)), []).extend(images)
        elif path.suffix.lower() in IMAGE_SUFFIXES:
            raise InputError(
                f"{path} lies beside the class folders: move it into a subfolder for its class, "
                "or list each image and its label in labels.csv"
            )
        elif not path.exists():
            raise InputError(f"{path} is a link to nothing: mend it or remove it")
    if not classes:
        raise InputError(f"{root} has no classes: give it one subfolder of images for each class")
    _refuse_masks(root, flatten(classes)[0])
    log_ignored(ignored)
    return classes


def _labels_table(folder: Path) -> Path | None:
    """The CSV file that labels the images in `folder`, unless its subfolders are the classes."""
    entries = _entries(folder)
    tables = [path for path in entries if path.suffix.lower() in TABLE_SUFFIXES and path.is_file()]
    usual = [path for name in TABLE_NAMES for path in tables if path.stem.lower() == name]
    has_loose_images = any(path.suffix.lower() in IMAGE_SUFFIXES for path in entries)
    no_classes = all(
        (IMAGES_FOLDER.fullmatch(path.name) or split_role(path.name)) and not _subfolders(path)
        for path in filter(Path.is_dir, entries)
    )
    if not tables or not (no_classes or (usual and has_loose_images)):
        return None
    if len(tables) > 1 and not usual:
        raise InputError(f"{tables[0]} or {tables[1]} may hold the labels: name the file, not its folder")
    return (usual or tables)[0]


def _refuse_masks(root: Path, images: list[Path]) -> None:
    """A mask lies in a folder that is named for masks, or has its image's name, perhaps with a word added."""
    settle = "list the real images and their labels in a CSV file, and name that"
    seen: dict[tuple[str, ...], Path] = {}
    for path in images:
        *folders, stem = names = (*path.parts[len(root.parts) : -1], path.stem)
        if name := next(filter(MASK_FOLDER.fullmatch, folders), None):
            raise InputError(
                f"the folder {name} in {root} may hold masks: move it away; if it holds parts, "
                f"rename it %{ord(name[0]):02X}{name[1:]}, which reads as {name}; or {settle}"
            )
        twin = seen.setdefault(tuple(MASK_AFFIX.sub("", name) for name in names), path)
        if twin != path and not (
            twin.stem == stem and {twin.suffix.lower(), path.suffix.lower()} <= PHOTO_SUFFIXES
        ):
            raise InputError(
                f"one of {twin} and {path} may be the other's mask: move the masks away, or {settle}"
            )


def _refuse_hidden_classes(root: Path) -> None:
    for path in filter(Path.is_dir, root.glob(".*")):
        if is_clutter(path.name) and not TOOL_FOLDER.search(path.name) and images_under(path):
            raise InputError(
                f"{path} is hidden but holds images: move it away, or rename it {label_folder(path.name)} "
                f"to make it the class {path.name}"
            )


def _unnested(folder: Path) -> Path:
    """Unpacking train.zip often gives train/train."""
    inner = folder / folder.name
    return inner if _entries(folder) == [inner] and inner.is_dir() else folder


def _entries(folder: Path) -> list[Path]:
    return [path for path in sorted(folder.iterdir()) if not is_clutter(path.name) and not leads_back(path)]


def _subfolders(folder: Path) -> list[Path]:
    return [path for path in _entries(folder) if path.is_dir()]
