"""Once imported, refuses every address but the loopback's in this process's Python sockets. Dask, left to find its own
address, would aim a socket at a public DNS server."""
import sys
from typing import Any

ALLOWED = {"127.0.0.1", "::1", "localhost"}
refused: list[object] = []


def _check(event: str, arguments: tuple[Any, ...]) -> None:
    if event in ("socket.bind", "socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"):
        host = arguments[0]
    else:
        return
    if host not in ALLOWED:
        refused.append((event, host))
        raise PermissionError(f"{event} for {host!r}, which is not the loopback")


sys.addaudithook(_check)
