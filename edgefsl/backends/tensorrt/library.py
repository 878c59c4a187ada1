"""Importing TensorRT, and turning its quiet failures into errors."""

import logging
from collections.abc import Callable
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from edgefsl._util.text import one_line
from edgefsl.errors import BackendError

log = logging.getLogger(__name__)

MODULES = ("tensorrt", "tensorrt_rtx")  # one Python API; the first that is installed is used
OLDEST_MAJOR_VERSION = 10


class TensorRT:
    def __init__(self, api: Any) -> None:
        self.api = api
        self.version = f"{'TensorRT' if api.__name__ == 'tensorrt' else 'TensorRT-RTX'} {api.__version__}"
        errors = self._errors = list[str]()

        class Logger(api.ILogger):
            def log(self, severity: Any, message: str) -> None:
                log.debug("%s", message)
                if severity in (api.ILogger.Severity.INTERNAL_ERROR, api.ILogger.Severity.ERROR):
                    errors.append(one_line(message))

        self.logger = Logger()  # TensorRT keeps the first logger that it is given for the whole process

    def call(self, purpose: str, function: Callable[..., Any], *arguments: Any) -> Any:
        """TensorRT fails by logging the cause and returning None or False; a constructor, by a TypeError."""
        self._errors.clear()
        try:
            result = function(*arguments)
        except (RuntimeError, TypeError) as error:
            self._errors.append(one_line(error))
            result = None
        if result is None or result is False:
            raise BackendError(
                f"{self.version} cannot {purpose}: {next(iter(self._errors), 'no reason given')}"
            )
        return result


def installed_module() -> str | None:
    return next(filter(find_spec, MODULES), None)


@cache
def load_tensorrt() -> TensorRT:
    name = installed_module()
    if name is None:
        raise BackendError(
            "TensorRT is not installed: on a Jetson, make the venv with --system-site-packages; "
            "elsewhere, install the gpu extra"
        )
    try:
        api = import_module(name)
    except (ImportError, OSError) as error:
        raise BackendError(f"TensorRT does not load ({error}): `edgefsl doctor` gives the fix") from error
    if name == "tensorrt" and int(api.__version__.split(".")[0]) < OLDEST_MAJOR_VERSION:
        raise BackendError(
            f"TensorRT {api.__version__} is too old: edgefsl needs {OLDEST_MAJOR_VERSION} or later, "
            "which a Jetson has from JetPack 6.1"
        )
    return TensorRT(api)
