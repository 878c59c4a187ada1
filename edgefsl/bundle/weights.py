"""timm's published weights for the backbones that need no torch: downloaded once, and pinned by hash."""

import hashlib
import json
import logging
import os
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edgefsl._util.files import atomic_write, cache_dir
from edgefsl._util.progress import QUIET_SECONDS
from edgefsl._util.text import one_line
from edgefsl.errors import BundleError

log = logging.getLogger(__name__)

HUB = "https://huggingface.co"
TIMEOUT_SECONDS = 30  # of silence


class Weights(NamedTuple):
    """The model.safetensors of a repository on the Hugging Face hub."""

    repository: str
    size: int
    sha256: str  # of the file
    identity: str  # what a bundle and a saved classifier call these weights: `Manifest.weights`

    def url(self, hub: str = HUB) -> str:
        return f"{hub.rstrip('/')}/{self.repository}/resolve/main/model.safetensors"

    def matches(self, content: bytes | bytearray) -> bool:
        return hashlib.sha256(content).hexdigest() == self.sha256


WEIGHTS = {
    "mobilenet": Weights(
        "timm/mobilenetv3_large_100.ra_in1k",
        22_058_321,
        "f425af34cc1cead2b5d6211f789a1f30b94835dc32f9c0fcc5a916e4fd2dde85",
        "a5061df4a0862c0fb43fff6a68706364bfbb5d8639714e0309641406579c8405",
    ),
    "mobilenet-small": Weights(
        "timm/mobilenetv3_small_100.lamb_in1k",
        10_241_912,
        "46d2c063b18125884c48937afa4c49e18128869e52e8db96df48bf0a4d7ff697",
        "778a1f7709b020b8c2f24ffee18336e39f46c99631cf676dcae2608d12f1a81d",
    ),
}


def weights_path(name: str) -> Path:
    return cache_dir() / "weights" / f"{name}.safetensors"


def load_weights(name: str) -> dict[str, np.ndarray]:
    """A backbone's float32 tensors, from the cache or else from the hub."""
    weights, path = WEIGHTS[name], weights_path(name)
    if not (path.is_file() and weights.matches(content := path.read_bytes())):
        if path.is_file():
            log.warning("%s is damaged, or is another file: its SHA-256 should be %s", path, weights.sha256)
        path.parent.mkdir(parents=True, exist_ok=True)  # so that a copy can go there
        try:
            content = _download(weights)
        except ConnectionError as error:
            raise BundleError(
                f"cannot download the weights of {name} ({error}): try again, or fetch {weights.url()} "
                f"on another machine and copy it to {path}"
            ) from error
        with atomic_write(path) as stream:
            stream.write(content)
    return _tensors(content)


def _download(weights: Weights) -> bytes:
    """Follows the hub's own HF_ENDPOINT and HF_HUB_OFFLINE. Raises ConnectionError, with the cause."""
    import httpx
    from tqdm import tqdm

    if os.environ.get("HF_HUB_OFFLINE", "").upper() in ("1", "ON", "YES", "TRUE"):
        raise ConnectionError("HF_HUB_OFFLINE is set")
    log.info("Downloading %s from the Hugging Face hub, %.0f MB", weights.repository, weights.size / 1e6)
    url, content = weights.url(os.environ.get("HF_ENDPOINT") or HUB), bytearray()
    try:
        with (
            httpx.stream("GET", url, follow_redirects=True, timeout=TIMEOUT_SECONDS) as response,
            tqdm(total=weights.size, unit="B", unit_scale=True, delay=QUIET_SECONDS, mininterval=0.5) as bar,
        ):
            if not response.is_success:
                raise ConnectionError(f"HTTP {response.status_code}")
            for chunk in response.iter_bytes():
                content += chunk
                bar.update(len(chunk))
                if len(content) > weights.size:
                    break
    # The last two come from a proxy's URL.
    except (httpx.HTTPError, httpx.InvalidURL, ImportError, ValueError) as error:
        raise ConnectionError(one_line(error) or type(error).__name__) from error
    if not weights.matches(content):
        raise ConnectionError("what arrived is damaged, or is another file")
    return bytes(content)


def _tensors(content: bytes) -> dict[str, np.ndarray]:
    """Parse safetensors: the length of a JSON header, that header, and then the data."""
    start = 8 + int.from_bytes(content[:8], "little")
    data = memoryview(content)[start:]
    return {
        name: np.frombuffer(data[slice(*entry["data_offsets"])], "<f4").reshape(entry["shape"])
        for name, entry in json.loads(content[8:start]).items()
        if entry.get("dtype") == "F32"
    }
