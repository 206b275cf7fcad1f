"""The listening socket of `afterword ui` and of the team server."""

import errno
import socket

from afterword.errors import Invalid


def listen(host: str, port: int, place: str, remedy: str) -> socket.socket:
    """`place` and `remedy` word the refusal."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, TypeError) as error:  # the latter for a name that cannot be encoded
        taken = getattr(error, "errno", None) == errno.EADDRINUSE
        cause = "another program is using it" if taken else str(error).partition(" (while")[0]
        raise Invalid(f"cannot listen on {place}: {cause}; {remedy}") from None
    # asyncio sets this only on sockets that name their protocol; without it a reply can wait 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
