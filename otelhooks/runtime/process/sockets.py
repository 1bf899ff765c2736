"""Keeps our sockets clear of the program's files.

A daemon closes every descriptor, ours too, and its next files get the lowest free numbers. If one
got ours, we would write to that file or close it.
"""

import os
import socket

from otelhooks.core.interrupts import suppress

_BELOW_THE_LIMIT = 64


def out_of_the_way(sock: socket.socket) -> socket.socket:
    """The same socket under a high descriptor number, if one is free. `select` stops at 1024."""
    with suppress(ImportError, OSError):
        import fcntl

        lowest = max(min(os.sysconf("SC_OPEN_MAX"), 1024) - _BELOW_THE_LIMIT, 0)
        high = fcntl.fcntl(sock, fcntl.F_DUPFD_CLOEXEC, lowest)
        with sock:
            return socket.socket(sock.family, sock.type, sock.proto, high)
    return sock
