"""What every command shares: messages on stderr, one-line errors and exit statuses."""

import atexit
import gc
import logging
import os
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from edgefsl._util.text import printable
from edgefsl.errors import EdgeFSLError

INTERRUPTED = 130
GC_THRESHOLD = 50_000  # new objects; at Python's default, the imports spend 16 ms on collections
PACKAGES = ("edgefsl", "edgefsl_export")
STDOUT, STDERR = 1, 2
STDOUT_PATHS = (Path("/dev/stdout"), Path("/dev/fd/1"), Path("/proc/self/fd/1"))


class Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        lines = self.format(record).splitlines() if record.exc_info else [record.getMessage()]
        click.echo(prefix + "\n".join(map(printable, lines)), err=True)


def _set_verbosity(context: click.Context, parameter: click.Parameter, verbose: bool) -> None:
    for package in PACKAGES if verbose else ():
        logging.getLogger(package).setLevel(logging.DEBUG)


def _with_private_stdout(command: Callable[..., Any]) -> Callable[..., Any]:
    """Give the results a descriptor of their own, and send what native libraries print to stderr.

    That lasts until the exit, which is when C's buffers are flushed.
    """

    def run(**settings: Any) -> Any:
        if (stdout := sys.__stdout__) and sys.stdout is stdout and sys.stderr:
            results = os.dup(STDOUT)
            os.dup2(STDERR, STDOUT)
            # Escapes stand in for names that the locale cannot spell.
            stream = os.fdopen(results, "w", encoding=stdout.encoding, errors="backslashreplace")
            vars(sys).update(stdout=stream, __stdout__=stream)
            moved = Path(f"/dev/fd/{results}")
            settings |= {name: moved for name, value in settings.items() if value in STDOUT_PATHS}
        return command(**settings)

    return run


def _restrain_numpy_threads() -> None:
    """Set OpenBLAS's variables, which it reads when NumPy is imported."""
    from edgefsl._util.parallel import core_count

    # By default it takes every core of the host, whatever a container's quota.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", os.environ.get("OMP_NUM_THREADS", str(core_count())))
    # Its idle threads would spin for a tenth of a second, on cores that the network needs.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")


class Commands(click.Group):
    def add_command(self, command: click.Command, name: str | None = None) -> None:
        verbose = click.option(
            "--verbose",
            "-v",
            is_flag=True,
            expose_value=False,
            callback=_set_verbosity,
            help="Also show the libraries' warnings, and the cause of each fall back.",
        )
        command.callback = command.callback and _with_private_stdout(command.callback)
        super().add_command(verbose(command), name)

    def invoke(self, context: click.Context) -> Any:
        for package in PACKAGES:
            logger = logging.getLogger(package)
            logger.handlers, logger.propagate = [Messages()], False
            logger.setLevel(logging.INFO)
        _restrain_numpy_threads()
        gc.set_threshold(GC_THRESHOLD)
        atexit.register(gc.freeze)  # skips the garbage collection at exit
        warnings.filterwarnings("ignore", module=r"PIL\.")  # Pillow's warnings about metadata name no file
        if sys.stdout is None:
            raise click.ClickException("stdout is closed")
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
