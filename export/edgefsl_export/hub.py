"""Fetching pretrained weights, and saying in one line why that failed."""

import huggingface_hub
from timm.models import PretrainedCfg, load_state_dict_from_hf
from torch import Tensor

from edgefsl._util.text import one_line
from edgefsl.errors import EdgeFSLError, InputError

CACHED_NAMES = ("model.safetensors", "open_clip_model.safetensors")


def fetch_weights(config: PretrainedCfg) -> dict[str, Tensor]:
    """A timm model's weights, from the Hugging Face hub or its cache."""
    if not (repository := config.hf_hub_id):
        raise InputError(f"{config.architecture} has no weights on the hub: give it some with --checkpoint")
    file = {"filename": config.hf_hub_filename} if config.hf_hub_filename else {}
    verbosity = huggingface_hub.logging.get_verbosity()
    huggingface_hub.logging.set_verbosity_error()
    try:
        if not any(huggingface_hub.try_to_load_from_cache(repository, name) for name in CACHED_NAMES):
            # This fails at once, where a download would retry for most of a minute.
            huggingface_hub.get_hf_file_metadata(huggingface_hub.hf_hub_url(repository, "config.json"))
        return load_state_dict_from_hf(repository, weights_only=True, **file)
    except Exception as error:  # the hub's HTTP client, and so its errors, change between releases
        response = getattr(error, "response", None)
        cause = one_line(error) if response is None else f"HTTP {response.status_code}"
        raise EdgeFSLError(
            f"cannot get {repository} from the Hugging Face hub ({cause}): fetch its model.safetensors "
            "elsewhere and pass it as --checkpoint, or copy a bundle that was exported elsewhere"
        ) from error
    finally:
        huggingface_hub.logging.set_verbosity(verbosity)
