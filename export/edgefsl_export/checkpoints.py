"""Reading and writing weights. Nothing in a checkpoint is ever run."""

import json
import pickle
import re
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from edgefsl._util.archive import Format
from edgefsl._util.files import StrPath, atomic_write
from edgefsl.bundle import Preprocessing
from edgefsl.errors import InputError

RECORD_KEY = "edgefsl"
FORMAT = Format("checkpoint", version=1, error=InputError, remedy="copy it again")
NAMES_SHOWN = 3
# DataParallel, torch.compile and the authors' contrastive stage each put a prefix on every name.
WRAPPERS = re.compile(r"^((module|_orig_mod|encoder)\.)+")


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
    tensors: dict[str, Tensor]
    record: Record | None  # None for a file from elsewhere

    def load_into(self, network: nn.Module, heads: Collection[str]) -> None:
        """Fill every weight of `network`. Only the layers named in `heads` may be left over."""
        wanted = network.state_dict()
        given = {name if name in wanted else WRAPPERS.sub("", name): t for name, t in self.tensors.items()}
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
    """Read safetensors, or a `torch.save` of a state dict, bare or under "state_dict" or "model"."""
    path = Path(path)
    with path.open("rb") as stream:
        is_safetensors = stream.read(9)[8:] == b"{"  # a JSON header follows its 8-byte length
    if is_safetensors:
        return _read_safetensors(path)
    content = load_data(path)
    if isinstance(content, dict):
        content = content.get("state_dict", content.get("model", content))
    if not isinstance(content, dict) or not all(
        isinstance(name, str) and isinstance(tensor, Tensor) for name, tensor in content.items()
    ):
        raise InputError(f'{path} holds no weights: expected a state dict, bare or under "state_dict"')
    return Checkpoint(path, content, None)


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
        raise InputError(f"{path} is damaged ({error}): {FORMAT.remedy}") from error


def load_data(path: Path) -> Any:
    """Read a `torch.save` file that holds only tensors, plain containers and numbers."""
    scalar = np.float64(0).__reduce__()[0]
    allowed: list[Any] = [(scalar, f"numpy.{core}.multiarray.scalar") for core in ("core", "_core")]
    allowed += [np.dtype, *{type(np.dtype(code)) for code in "?bhilqBHILQefd"}]
    with path.open("rb") as stream, torch.serialization.safe_globals(allowed):
        try:
            return torch.load(stream, map_location="cpu", weights_only=True)
        except Exception as error:  # an unpickler raises nearly anything on bytes that are not a pickle
            if isinstance(error, pickle.UnpicklingError) and (code := re.search(r"GLOBAL (\S+)", str(error))):
                raise InputError(
                    f"{path} holds pickled code ({code[1]}), which is never run: save the state dict alone"
                ) from error
            raise InputError(f"{path} is damaged or is not a checkpoint") from error
