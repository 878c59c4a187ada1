"""Importing TensorRT, and turning its quiet failures into errors."""

import logging
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from typing import Any

from edgefsl._util.text import one_line
from edgefsl.errors import BackendError

log = logging.getLogger(__name__)

OLDEST_MAJOR_VERSION = 10
MAX_CAUSES = 5  # in one error; --verbose shows them all
TRACE = logging.DEBUG - 5  # for its thousands of lines on each layer's tactics


class TensorRT:
    def __init__(self, api: Any) -> None:
        self.api = api
        self.version = f"TensorRT {api.__version__}"
        errors = self._errors = list[str]()
        levels = api.ILogger.Severity

        class Logger(api.ILogger):
            def log(self, severity: Any, message: str) -> None:
                failed = severity in (levels.INTERNAL_ERROR, levels.ERROR)
                log.log(
                    logging.DEBUG if failed or severity == levels.WARNING else TRACE, "TensorRT: %s", message
                )
                if failed:
                    errors.append(one_line(message))

        self.logger = Logger()  # TensorRT keeps the first logger that it is given for the whole process

    def call(self, purpose: str, function: Callable[..., Any], *arguments: Any) -> Any:
        """TensorRT fails by logging the cause and returning None or False; a constructor, by a TypeError."""
        self._errors.clear()
        try:
            result = function(*arguments)
        except (RuntimeError, TypeError) as error:
            self._errors.insert(0, one_line(error))
            result = None
        if result is None or result is False:
            causes = "; ".join(list(dict.fromkeys(self._errors))[:MAX_CAUSES])
            raise BackendError(f"{self.version} cannot {purpose}: {causes or '--verbose may show why'}")
        return result


@cache
def load_tensorrt() -> TensorRT:
    if not find_spec("tensorrt"):
        raise BackendError(
            "TensorRT is not installed: on a Jetson, make the venv with --system-site-packages; "
            "elsewhere, install the gpu extra"
        )
    try:
        import tensorrt
    except (ImportError, OSError) as error:
        raise BackendError(f"TensorRT does not load ({error}): `edgefsl doctor` gives the fix") from error
    if int(tensorrt.__version__.split(".")[0]) < OLDEST_MAJOR_VERSION:
        raise BackendError(
            f"TensorRT {tensorrt.__version__} is too old: edgefsl needs {OLDEST_MAJOR_VERSION} or later, "
            "which a Jetson has from JetPack 6.1"
        )
    return TensorRT(tensorrt)
