"""Fetching from the Hugging Face hub or its cache, and saying in one line why that failed."""

from collections.abc import Iterator
from contextlib import contextmanager

import huggingface_hub
from timm.models import PretrainedCfg, load_model_config_from_hf, load_state_dict_from_hf
from torch import Tensor

from edgefsl._util.text import one_line
from edgefsl.errors import EdgeFSLError, InputError


def fetch_weights(config: PretrainedCfg) -> dict[str, Tensor]:
    """The weights of one of timm's own models."""
    if not (repository := config.hf_hub_id):
        raise InputError(f"{config.architecture} has no weights on the hub: give it some with --checkpoint")
    file = {"filename": config.hf_hub_filename} if config.hf_hub_filename else {}
    fix = "fetch its model.safetensors elsewhere and pass it as --checkpoint"
    with _fetching(repository, ("model.safetensors", "open_clip_model.safetensors"), fix):
        return load_state_dict_from_hf(repository, weights_only=True, **file)


def fetch_config(repository: str) -> PretrainedCfg:
    """The description of a timm model that anyone has published."""
    with _fetching(repository, ("config.json",), "fetch it elsewhere and name it as local-dir:FOLDER"):
        return PretrainedCfg(**load_model_config_from_hf(repository)[0])


@contextmanager
def _fetching(repository: str, files: tuple[str, ...], fix: str) -> Iterator[None]:
    verbosity = huggingface_hub.logging.get_verbosity()
    huggingface_hub.logging.set_verbosity_error()
    name, _, revision = repository.partition("@")
    try:
        if not any(
            huggingface_hub.try_to_load_from_cache(name, file, revision=revision or None) for file in files
        ):
            # This fails at once, where a download would retry for most of a minute.
            huggingface_hub.get_hf_file_metadata(huggingface_hub.hf_hub_url(name, "config.json"))
        yield
    except KeyError as error:
        raise InputError(f"{repository} is not a timm model: its config.json has no {error}") from error
    except Exception as error:  # the hub's HTTP client, and so its errors, change between releases
        response = getattr(error, "response", None)
        cause = one_line(error) if response is None else f"HTTP {response.status_code}"
        raise EdgeFSLError(
            f"cannot get {repository} from the Hugging Face hub ({cause}): {fix}, "
            "or copy a bundle that was exported elsewhere"
        ) from error
    finally:
        huggingface_hub.logging.set_verbosity(verbosity)
