"""What every command shares: messages on stderr, one-line errors and exit statuses."""

import atexit
import gc
import io
import logging
import os
import sys
import warnings
from typing import Any

import click

from edgefsl._util.text import printable
from edgefsl.errors import EdgeFSLError

INTERRUPTED = 130


class Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        click.echo(prefix + printable(record.getMessage()), err=True)


def _restrain_numpy_threads() -> None:
    """NumPy reads these as it loads."""
    from edgefsl._util.parallel import core_count

    # It would take every core of the host, whatever a container's quota.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", os.environ.get("OMP_NUM_THREADS", str(core_count())))
    # Its idle threads would spin for a tenth of a second, on cores that the network needs.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")


class Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        for package in ("edgefsl", "edgefsl_export"):
            logger = logging.getLogger(package)
            logger.handlers, logger.propagate = [Messages()], False
            logger.setLevel(logging.INFO)
        _restrain_numpy_threads()
        atexit.register(gc.freeze)  # spares the exit a last search for garbage
        warnings.filterwarnings("ignore", module=r"PIL\.")  # remarks on metadata that name no file
        if sys.stdout is None:
            raise click.ClickException("stdout is closed")
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # for names that the locale cannot spell
        try:
            return super().invoke(context)
        except KeyboardInterrupt:
            context.exit(INTERRUPTED)
        except BrokenPipeError:
            raise  # click ends quietly on it
        except OSError as error:
            message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        except MemoryError:
            message = "out of memory"
        except EdgeFSLError as error:
            message = str(error)
        raise click.ClickException(printable(message))
