"""Errors that a user can act on. Each message is one line that names the cause."""


class EdgeFSLError(Exception):
    """The base of every error that edgefsl raises on purpose."""


class InputError(EdgeFSLError, ValueError):
    """An argument, folder or file is not what the call needs."""


class ImageError(InputError):
    """One image cannot be used."""

    def __init__(self, source: str, reason: str) -> None:
        super().__init__(source, reason)
        self.source = source
        self.reason = reason

    def __str__(self) -> str:
        return f"{self.source}: {self.reason}"


class BundleError(EdgeFSLError):
    """A bundle is missing, damaged or unfit for the job."""


class BackendError(EdgeFSLError):
    """A back end cannot start, or gives wrong features."""
