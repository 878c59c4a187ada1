"""Opening a TCP port."""

import socket

from edgefsl.errors import InputError


def listen_on(host: str, port: int, dualstack: bool = False) -> socket.socket:
    """A listening socket. Raises an InputError that names the cause, such as a port that is in use."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=1024, dualstack_ipv6=dualstack)
    except (OSError, ValueError) as error:
        cause = (getattr(error, "strerror", None) or str(error)).partition(" (while")[0]
        raise InputError(f"cannot listen on {host}, port {port}: {cause}") from None
