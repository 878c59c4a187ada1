"""Labelled images as people keep them: in class folders, in split folders, or with a labels CSV."""

import logging
import re
from collections.abc import Mapping, Sequence
from itertools import combinations
from pathlib import Path

import numpy as np

from edgefsl._util.files import StrPath
from edgefsl._util.kinds import IMAGE_SUFFIXES, Kind, kind_of, wrong_kind
from edgefsl.errors import InputError
from edgefsl.images.discover import images_under, is_clutter, leads_back, log_ignored, normal_label
from edgefsl.images.labels_csv import read_labels, spelling_key
from edgefsl.images.sorting import folder_label, label_folder

log = logging.getLogger(__name__)

Classes = Mapping[str, Sequence[Path]]

SPLIT_WORD = re.compile(
    r"(?P<train>train(?:ing|val)?)|(?P<val>e?val(?:idation|uation|id)?|dev)|(?P<test>test(?:ing)?|holdout)"
)
IMAGES_FOLDER = re.compile(r"(?i)images?|imgs?|photos?|data")
TABLE_SUFFIXES = (".csv", ".tsv")
# Of several tables in one folder, the first of these that is there holds the labels.
TABLE_NAMES = ("_classes", "labels", "train_labels", "train")
# Hidden folders in which systems and tools keep copies of images.
TOOL_FOLDER = re.compile(
    r"(?i)^\._|git|svn|dvc|venv|ipynb|thumb|trash|cache|te?mp|apple|picasa|sync|version|snap|backup|hidden"
)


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


def flatten(classes: Classes) -> tuple[list[Path], np.ndarray]:
    """Every image, and the number of its class (N,)."""
    paths = [path for members in classes.values() for path in members]
    return paths, np.repeat(np.arange(len(classes)), [len(members) for members in classes.values()])


def labels_tables(data: Path) -> list[Path]:
    """The files that give the labels of a dataset. There are none where folder names do."""
    if not data.is_dir():
        return [data]
    return list(filter(None, map(_labels_table, _labelled_splits(data) or [data])))


def _labels_table(folder: Path) -> Path | None:
    """The CSV file that labels the images in `folder`, unless its subfolders are the classes."""
    entries = _entries(folder)
    tables = [path for path in entries if path.suffix.lower() in TABLE_SUFFIXES and path.is_file()]
    usual = [path for name in TABLE_NAMES for path in tables if path.stem.lower() == name]
    has_loose_images = any(path.suffix.lower() in IMAGE_SUFFIXES for path in entries)
    if not tables or not (all(map(_is_plain_images, _subfolders(folder))) or (usual and has_loose_images)):
        return None
    if len(tables) > 1 and not usual:
        raise InputError(f"{tables[0]} or {tables[1]} may hold the labels: name the file, not its folder")
    return (usual or tables)[0]


def _is_plain_images(folder: Path) -> bool:
    """Whether a folder is flat, and has a name such as `images` or `train` that is no class's."""
    return bool(IMAGES_FOLDER.fullmatch(folder.name) or _split_role(folder.name)) and not _subfolders(folder)


def _read(data: Path, split: StrPath | None, only_training: bool) -> dict[str, list[Path]]:
    if split is not None:
        return read_labels(split, data)
    if not data.exists():
        raise InputError(f"{data} is not a folder; it should hold one subfolder of images for each class")
    if not is_dataset(data):
        raise InputError(wrong_kind(data, "a folder of classes or a labels CSV"))
    if not data.is_dir():
        return read_labels(data, data.parent)
    splits = _labelled_splits(data)
    if not splits:
        return _read_folder(data)
    training = [path for path, role in splits.items() if role == "train"]
    chosen = training if only_training and training else list(dict.fromkeys([*training, *splits]))
    log.info("%s holds splits: reading %s", data, ", ".join(path.name for path in chosen))
    classes: dict[str, list[Path]] = {}
    for folder in chosen:
        spellings = {spelling_key(label): label for label in classes}
        for label, paths in _read_folder(folder).items():
            known = label if label in classes else spellings.get(spelling_key(label), label)
            classes.setdefault(known, []).extend(paths)
    return {label: sorted(classes[label]) for label in sorted(classes)}


def _read_folder(root: Path) -> dict[str, list[Path]]:
    if table := _labels_table(root):
        classes = read_labels(table, root)
        log.info("%s labels %d images", table, sum(map(len, classes.values())))
        return classes
    _refuse_hidden_classes(root)
    classes = {}
    ignored: list[Path] = []
    for path in _entries(root):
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
    log_ignored(ignored)
    return classes


def _refuse_hidden_classes(root: Path) -> None:
    for path in filter(Path.is_dir, root.glob(".*")):
        if is_clutter(path.name) and not TOOL_FOLDER.search(path.name) and images_under(path):
            raise InputError(
                f"{path} is hidden but holds images: move it away, or rename it {label_folder(path.name)} "
                f"to make it the class {path.name}"
            )


def _labelled_splits(root: Path) -> dict[Path, str]:
    """The subfolders that are splits with labels, and the role of each. Empty if they are classes."""
    folders = _subfolders(root)
    # Names that differ only in their split word, such as mytrain and mytest, need no word break.
    names = [name for path in folders if SPLIT_WORD.search(name := path.name.lower())]
    alike = len(names) > 1 and len({SPLIT_WORD.sub("", name) for name in names}) == 1
    roles = {_unnested(path): role for path in folders if (role := _split_role(path.name, alike))}
    contents = {path: {spelling_key(child.name) for child in _subfolders(path)} for path in roles}
    labelled = {path: role for path, role in roles.items() if contents[path] or _labels_table(path)}
    if len(folders) == 1:
        return labelled if "train" in labelled.values() else {}
    if len(set(roles.values())) < 2:  # such as test_pass and test_fail
        return {}
    if len(roles) < len(folders) and "train" not in roles.values():  # such as valid, test and reject
        return {}
    classes = list(filter(None, contents.values()))
    if any(first & second for first, second in combinations(classes, 2)) or not classes:
        return labelled
    # With no class in common, as where the test images have no labels, the names must leave no doubt.
    return labelled if alike or (len(classes) == 1 and len(roles) == len(folders)) else {}


def _split_role(name: str, within_words: bool = False) -> str | None:
    """Which of train, val and test a name such as `seg_train`, `Valid2017` or `TestSet` stands for."""
    if within_words:
        match = SPLIT_WORD.search(name.lower())
    else:
        words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)
        bare = (re.sub(r"(data)?(set|images)?$", "", word.lower()) for word in words)
        match = next(filter(None, map(SPLIT_WORD.fullmatch, bare)), None)
    return match.lastgroup if match else None


def _unnested(folder: Path) -> Path:
    """Unpacking train.zip often gives train/train."""
    inner = folder / folder.name
    return inner if _entries(folder) == [inner] and inner.is_dir() else folder


def _entries(folder: Path) -> list[Path]:
    return [path for path in sorted(folder.iterdir()) if not is_clutter(path.name) and not leads_back(path)]


def _subfolders(folder: Path) -> list[Path]:
    return [path for path in _entries(folder) if path.is_dir()]
