"""Opening the model that a command names, and exporting it first where that is possible."""

import logging
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from edgefsl._util.choices import DEFAULT_MODEL
from edgefsl.errors import BundleError

if TYPE_CHECKING:
    from edgefsl.bundle import Bundle
    from edgefsl.classifier import Classifier
    from edgefsl.encoder import Encoder

log = logging.getLogger(__name__)


def ensure_bundle(model: str) -> None:
    """Make a named backbone's missing bundle, from its template or else with the export extra."""
    from edgefsl.bundle import locate, names_a_file, open_bundle
    from edgefsl.bundle.weights import WEIGHTS

    if names_a_file(model) or locate(model).is_file():
        return
    if model in WEIGHTS:
        open_bundle(model)
    elif all(map(find_spec, ("torch", "timm", "onnx"))):
        _export(model)


def _export(model: str) -> None:
    """Export in another process, so that torch's gigabyte is given back before the work starts."""
    import subprocess

    log.info("There is no bundle for %s yet: exporting it", model)
    command = [sys.executable, "-m", "edgefsl", "export", f"--backbone={model}"]
    if (status := subprocess.run(command, stdout=subprocess.DEVNULL).returncode) < 0:
        raise BundleError(f"the export of {model} was killed by signal {-status}, perhaps for lack of memory")
    if status:
        sys.exit(status)  # it has said why


def open_encoder(model: str, backend: str = "auto", precision: str = "auto") -> "Encoder":
    from edgefsl.encoder import Encoder

    ensure_bundle(model)
    return Encoder(model, backend, precision)


def is_saved(support: Path) -> bool:
    """Whether `--support` names a saved classifier, and not labelled images."""
    from edgefsl.images.datasets import is_dataset

    return support.is_file() and not is_dataset(support)


def ready_model(model: str | None, support: Path | None) -> str:
    """The model that the user named, or else the saved classifier's, or else the default; with its bundle."""
    from edgefsl.support.storage import has_content, saved_model

    if not model and support and is_saved(support) and has_content(support):
        model = saved_model(support)
    ensure_bundle(model or DEFAULT_MODEL)
    return model or DEFAULT_MODEL


def open_classifier(support: Path, model: "str | Bundle | None", **options: Any) -> "Classifier":
    """The classifier for `--support`, a folder of classes or a saved file."""
    from edgefsl.classifier import Classifier

    build = Classifier.load if is_saved(support) else Classifier.from_folder
    model = ready_model(model, support) if isinstance(model, str | None) else model
    classifier = build(support, model, **options)
    if options.get("idle"):
        classifier.support.of_class(options["idle"])  # refuses a misspelt label
    return classifier
