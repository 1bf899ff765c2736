"""Sockets that keep clear of the program's files, and of its event loop."""

import _socket
import os
import socket
from collections.abc import Callable
from typing import Any

from otelhooks.core.interrupts import suppress

_BELOW_THE_LIMIT = 64


def out_of_the_way(sock: socket.socket) -> socket.socket:
    """The same socket under a high descriptor number, if one is free. `select` stops at 1024.

    A daemon closes every descriptor, ours too, and its next files get the lowest free numbers. If
    one got ours, we would write to that file or close it.
    """
    with suppress(ImportError, OSError):
        import fcntl

        lowest = max(min(os.sysconf("SC_OPEN_MAX"), 1024) - _BELOW_THE_LIMIT, 0)
        high = fcntl.fcntl(sock, fcntl.F_DUPFD_CLOEXEC, lowest)
        with sock:
            return socket.socket(sock.family, sock.type, sock.proto, high)
    return sock


def resolver() -> Callable[..., list[Any]]:
    """`getaddrinfo`, but not gevent's or eventlet's, which leave an event loop in their thread."""
    is_green = socket.getaddrinfo.__module__.startswith(("gevent", "eventlet"))
    return _socket.getaddrinfo if is_green else socket.getaddrinfo


def connect_with(connection: Any, connect: Callable[..., socket.socket]) -> None:
    """Have an `http.client` connection call `connect` in place of `socket.create_connection`."""
    connection._create_connection = connect
