"""URLs, which may hold secrets in any part but the scheme, host and port."""

import re
from collections.abc import Sequence
from urllib.parse import SplitResult, urlsplit

from edgefsl.errors import InputError

_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*(?=://)", re.IGNORECASE)
# No @ may follow the host: one there may belong to a password, and then the "host" is part of a secret.
_HOST = re.compile(r"(?:[^/?#]*@)?((?:[\w.-]+|\[[0-9a-fA-F:.]+\])(?::\d+)?)(?:[/?#][^@]*)?")


def scheme_of(text: str) -> str | None:
    """The scheme of a URL in lower case, or None for anything else."""
    found = _SCHEME.match(text)
    return found[0].lower() if found else None


def public_address(url: str) -> str:
    """The scheme, host and port of a URL; or the scheme alone, if it is unclear where the host lies."""
    host = _HOST.fullmatch(url.partition("://")[2])
    return f"{scheme_of(url)}://{host[1] if host else '...'}"


def split_url(url: str, role: str, schemes: Sequence[str]) -> SplitResult:
    """The parts of a URL of one of `schemes`. A bad one raises an InputError that does not repeat it."""
    try:
        parts = urlsplit(url)
        host = (parts.hostname or "").encode("idna")
        if parts.scheme in schemes and re.fullmatch(rb"[\w.:%-]+", host) and parts.port != 0:
            return parts
    except ValueError:
        pass
    raise InputError(
        f"{role} must look like {' or '.join(f'{scheme}://HOST:PORT/...' for scheme in schemes)}; "
        "in a password, write / ? # [ ] as %2F %3F %23 %5B %5D"
    )
