"""Finding the bundle that a model's name or path stands for."""

from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from edgefsl._util.files import StrPath, cache_dir, locked
from edgefsl._util.urls import scheme_of
from edgefsl.bundle.file import Bundle
from edgefsl.bundle.template import write_from_template
from edgefsl.bundle.weights import WEIGHTS
from edgefsl.errors import BundleError

SUFFIX = ".bundle"


def cached_path(name: str) -> Path:
    """Where `export` puts a backbone by default, and where `--model NAME` looks for it."""
    return cache_dir() / "bundles" / f"{quote(name, safe='')}{SUFFIX}"


def names_a_file(model: StrPath) -> bool:
    """Whether `model` is a path, and not the name of a backbone."""
    if not isinstance(model, str) or Path(model).is_file() or _is_model_folder(model):
        return True
    return model.endswith(SUFFIX) or ("/" in model and not model.startswith(("timm/", "hf-hub:")))


def _is_model_folder(model: str) -> bool:
    return model.startswith("local-dir:") or Path(model, "config.json").is_file()


def locate(model: StrPath) -> Path:
    """The path that a model name or file stands for. The file need not exist."""
    return Path(model) if names_a_file(model) else cached_path(str(model))


def open_bundle(model: StrPath | Bundle) -> Bundle:
    """The bundle for a backbone's name or a file.

    A backbone with a template gets one at its first use. For any other, the error says how to make it.
    """
    if isinstance(model, Bundle):
        return model
    if scheme_of(str(model)):  # the messages below would repeat its password
        raise BundleError("the model is a URL: download the bundle, and name that file")
    path = locate(model)
    if model in WEIGHTS and not names_a_file(model) and not path.is_file():
        with locked(path):  # workers that start together download once
            if not path.is_file():
                write_from_template(str(model), path)
    if path.is_file():
        return Bundle(path)
    if _is_model_folder(str(model)) or path.is_dir():
        folder = str(model).removeprefix("local-dir:")
        raise BundleError(
            f"{folder} is a folder: make a bundle of it with `edgefsl export --backbone local-dir:{folder}`"
        )
    if names_a_file(model):
        raise BundleError(f"there is no bundle file at {path}")
    raise BundleError(
        f"there is no bundle for {model}: run `edgefsl export --backbone {model} --output {path.name}` "
        f"where the export extra is installed, and copy that file to {path}"
    )


def export_from_template(name: str, output: Path | None) -> Path | None:
    """Write a backbone's bundle to `output` or to the cache, and return its path.

    Returns None where that takes the exporter: there is no template, or the cached bundle has an INT8 graph
    or weights of its own, which the exporter keeps.
    """
    if name not in WEIGHTS:
        return None
    path = output or cached_path(name)
    with suppress(FileNotFoundError, BundleError):  # exporting again is the cure for a damaged bundle
        cached = None if output else Bundle(path)
        if cached and (cached.manifest.weights != WEIGHTS[name].identity or "int8" in cached.precisions):
            return None
    write_from_template(name, path)
    return path
