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
    """Export a named backbone whose bundle is missing or outdated, if the export extra is installed."""
    from edgefsl.bundle import Bundle, locate, names_a_file

    if names_a_file(model) or not all(map(find_spec, ("torch", "timm", "onnx"))):
        return
    if not locate(model).is_file():
        log.info("There is no bundle for %s yet: exporting it", model)
        if (status := _export(model)) < 0:
            raise BundleError(
                f"the export of {model} was killed by signal {-status}, perhaps for lack of memory"
            )
        if status:
            sys.exit(status)  # it has said why
    elif (bundle := Bundle(locate(model))).outdated and _has_published_weights(bundle, model):
        log.info("The bundle for %s is of an older format: exporting it again", model)
        if _export(model):
            log.warning("Going on with the older bundle, which cannot inspect")


def _has_published_weights(bundle: "Bundle", model: str) -> bool:
    """Whether exporting `model` gives the same network, which it does not if that came from a checkpoint."""
    return bundle.manifest.name == model and bundle.manifest.provenance.get("source", "").startswith("timm/")


def _export(model: str) -> int:
    """Export in another process, so that torch's gigabyte is given back before the work starts."""
    import subprocess

    command = [sys.executable, "-m", "edgefsl", "export", f"--backbone={model}"]
    return subprocess.run(command, stdout=subprocess.DEVNULL).returncode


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
