"""Reading and writing weights. Nothing in a checkpoint is ever run."""

import json
import logging
import pickle
import re
from collections import Counter, OrderedDict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from edgefsl._util.archive import Format
from edgefsl._util.files import StrPath, atomic_write
from edgefsl._util.kinds import Kind, kind_of, wrong_kind
from edgefsl.bundle import Preprocessing
from edgefsl.errors import InputError

log = logging.getLogger(__name__)

RECORD_KEY = "edgefsl"
FORMAT = Format("checkpoint", version=1, error=InputError, fix="copy it again")
NAMES_SHOWN = 3
MAX_NESTING = 4  # of the dicts around the weights
# Pickled classes hold a run's settings, as argparse.Namespace does, and are skipped. Functions are refused.
SETTINGS_CLASS = re.compile(r".*\.[A-Z]\w*|(numpy|datetime|collections)\..*|(builtins\.)?(dict|list|int)")
MAX_SETTINGS_CLASSES = 50


@dataclass(frozen=True)
class Record:
    """What `train` notes beside the weights, so that export needs nothing else."""

    backbone: str
    preprocessing: Preprocessing
    license: str
    provenance: dict[str, str]


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    tensors: dict[str, Tensor]  # by their full names, such as state_dict.model.conv1.weight
    record: Record | None  # None for a file from elsewhere

    def part_for(self, network: nn.Module) -> "Checkpoint":
        """The tensors under the prefix that gives the most of the names in `network`, without that prefix."""
        wanted = network.state_dict()
        matches: Counter[str] = Counter()
        for name, tensor in self.tensors.items():
            for start in (0, *(dot.end() for dot in re.finditer(r"\.", name))):
                if name[start:] in wanted:
                    matches[name[:start]] += 1 + (tensor.shape == wanted[name[start:]].shape)
        best = [prefix for prefix, count in matches.items() if count == max(matches.values())] or [""]
        prefix = min(best, key=lambda prefix: "ema" in prefix.lower())  # the first that is no moving average
        if len(best) > 1 and matches[prefix] > len(wanted):
            log.info("%s holds %d sets of weights that fit: using %s*", self.path, len(best), prefix)
        part = {name.removeprefix(prefix): t for name, t in self.tensors.items() if name.startswith(prefix)}
        return replace(self, tensors=part)

    def load_into(self, network: nn.Module, heads: Collection[str]) -> None:
        """Fill every weight of `network`. Only the layers named in `heads` may be left over."""
        wanted, given = network.state_dict(), self.tensors
        head_prefixes = tuple(f"{head}." for head in heads)
        shared = [name for name in wanted if name in given]
        faults = {
            # Batch counters play no part in the features, and old files lack them.
            "missing": [n for n in wanted if n not in given and not n.endswith("num_batches_tracked")],
            "unexpected": [n for n in given if n not in wanted and not n.startswith(head_prefixes)],
            "wrong shape for": [n for n in shared if given[n].shape != wanted[n].shape],
            "NaN or infinity in": [n for n in shared if not given[n].isfinite().all()],
        }
        if found := [f"{fault} {_first_few(names)}" for fault, names in faults.items() if names]:
            raise InputError(f"{self.path} does not fit this backbone: {'; '.join(found)}")
        network.load_state_dict(wanted | {name: given[name] for name in shared})


def _first_few(names: list[str]) -> str:
    more = f" and {len(names) - NAMES_SHOWN} more" if len(names) > NAMES_SHOWN else ""
    return ", ".join(names[:NAMES_SHOWN]) + more


def write_checkpoint(path: StrPath, weights: Mapping[str, Tensor], record: Record) -> None:
    tensors = {name: tensor.cpu().contiguous() for name, tensor in weights.items()}
    fields = {"format_version": FORMAT.version, **asdict(record)}
    with atomic_write(path, FORMAT.kind) as stream:
        stream.write(safetensors.torch.save(tensors, {RECORD_KEY: json.dumps(fields)}))


def read_checkpoint(path: StrPath) -> Checkpoint:
    """Read safetensors, or a `torch.save` file that has a state dict anywhere in it."""
    path = Path(path)
    with path.open("rb") as stream:
        is_safetensors = stream.read(9)[8:] == b"{"  # a JSON header follows its 8-byte length
    if is_safetensors:
        return _read_safetensors(path)
    if kind_of(path) in (Kind.BUNDLE, Kind.CLASSIFIER, Kind.ONNX, Kind.IMAGE, Kind.ZIP):
        raise InputError(wrong_kind(path, Kind.CHECKPOINT.value))
    if not (tensors := dict(_named_tensors(load_data(path)))):
        raise InputError(f"{path} holds no weights: save the model's state_dict(), not the model itself")
    return Checkpoint(path, tensors, None)


def _named_tensors(content: Any, prefix: str = "", depth: int = 0) -> Iterator[tuple[str, Tensor]]:
    if not isinstance(content, dict) or depth > MAX_NESTING:
        return
    for key, value in content.items():
        if isinstance(value, Tensor):
            yield f"{prefix}{key}", value
        elif isinstance(key, str):  # an optimiser numbers its entries
            yield from _named_tensors(value, f"{prefix}{key}.", depth + 1)


def _read_safetensors(path: Path) -> Checkpoint:
    try:
        with safetensors.safe_open(path, "pt") as file:
            names, metadata = file.keys(), file.metadata() or {}
            tensors = {name: file.get_tensor(name) for name in names}
        if RECORD_KEY not in metadata:
            return Checkpoint(path, tensors, None)
        fields = json.loads(metadata[RECORD_KEY])
        FORMAT.refuse_newer(path, fields.pop("format_version"))
        fields["preprocessing"] = Preprocessing.from_json(fields["preprocessing"])
        return Checkpoint(path, tensors, Record(**fields))
    except InputError:
        raise
    except (safetensors.SafetensorError, AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged ({error}): {FORMAT.fix}") from error


def load_data(path: Path) -> Any:
    """Read the tensors, containers and plain values in a `torch.save` file. Other objects come back empty."""
    scalar = np.float64(0).__reduce__()[0]
    allowed: list[Any] = [(scalar, f"numpy.{core}.multiarray.scalar") for core in ("core", "_core")]
    allowed += [np.dtype, *{type(np.dtype(code)) for code in "?bhilqBHILQefd"}]
    stand_ins: list[Any] = []
    while True:
        with path.open("rb") as stream, torch.serialization.safe_globals(allowed + stand_ins):
            try:
                return torch.load(stream, map_location="cpu", weights_only=True)
            except Exception as error:  # an unpickler raises nearly anything on bytes that are not a pickle
                code = isinstance(error, pickle.UnpicklingError) and re.search(r"GLOBAL (\S+)", str(error))
                if not code:
                    raise InputError(f"{path} is damaged or is not a checkpoint") from error
                if not SETTINGS_CLASS.fullmatch(code[1]) or len(stand_ins) == MAX_SETTINGS_CLASSES:
                    raise InputError(
                        f"{path} holds pickled code ({code[1]}), which is never run: save the weights alone"
                    ) from error
        name = code[1] if "." in code[1] else f"builtins.{code[1]}"
        stand_ins.append((_Ignored if name.startswith("numpy") else _IgnoredMapping, name))


class _Ignored:
    """Stands in for a pickled class, whose own code is then never imported."""

    def __init__(self, *arguments: object) -> None:
        pass

    def __setstate__(self, state: object) -> None:
        pass


class _IgnoredMapping:
    """Stands in for a class that may be a dict. PyTorch lets only an OrderedDict take items and state."""

    def __new__(cls, *arguments: object) -> Any:
        return OrderedDict()
