"""HTTP connections that end by a deadline, however slowly the other side goes.

A socket's own time-out starts again with every read, and doesn't cover looking up the name.
"""

import http.client
import io
import ipaddress
import socket
import time
from contextlib import suppress
from typing import Any

from otelhooks.runtime.process import threads
from otelhooks.runtime.process.sockets import connect_with, out_of_the_way, resolver

MAX_REPLY = 4 * 2**20
"""The most bytes that we read of a reply."""
_TLS_RECORD = 16_384


def connection(kind: Any, host: str, timeout: float, **options: Any) -> Any:
    """An `http.client` connection of this `kind`, which has `timeout` seconds for all it does."""
    deadline, made = time.monotonic() + timeout, kind(host, timeout=timeout, **options)
    connect_with(made, lambda address, *_: _connect(address, deadline))
    made.response_class = lambda sock, *args, **kwargs: http.client.HTTPResponse(
        _Reader(sock, deadline),  # type: ignore[arg-type]
        *args,
        **kwargs,
    )

    def send(data: bytes) -> None:
        if made.sock is None:
            made.connect()
        for at in range(0, len(data), _TLS_RECORD):  # With TLS, each record has its own time-out.
            made.sock.settimeout(left_until(deadline))
            made.sock.sendall(data[at : at + _TLS_RECORD])

    made.send = send
    return made


def left_until(deadline: float) -> float:
    if (left := deadline - time.monotonic()) <= 0:
        raise TimeoutError("timed out")
    return left


class _Reader(io.RawIOBase):
    """Takes the socket's place while a reply is read, and ends after `MAX_REPLY` bytes."""

    def __init__(self, sock: socket.socket, deadline: float) -> None:
        self._sock, self._deadline, self._room = sock, deadline, MAX_REPLY
        self._file = sock.makefile("rb", 0)

    def makefile(self, *_: object) -> io.BufferedReader:
        return io.BufferedReader(self)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if self._room <= 0:
            return 0
        self._sock.settimeout(left_until(self._deadline))
        count = self._file.readinto(buffer) or 0
        self._room -= count
        return count

    def close(self) -> None:
        self._file.close()
        super().close()


def _connect(address: tuple[str, int], deadline: float) -> socket.socket:
    """Try each of the host's addresses. One that is silent leaves time for the others."""
    *others, last = _look_up(address, deadline)
    for at, each in enumerate(others):
        with suppress(OSError):
            return _connect_to(each, deadline, share=1 / (len(others) + 1 - at))
    return _connect_to(last, deadline, share=1)


def _connect_to(found: tuple[Any, ...], deadline: float, share: float) -> socket.socket:
    sock = out_of_the_way(socket.socket(*found[:3]))
    try:
        sock.settimeout(left_until(deadline) * share)
        sock.connect(found[4])
        sock.settimeout(left_until(deadline))  # For the TLS handshake.
    except OSError:
        sock.close()
        raise
    return sock


def _look_up(address: tuple[str, int], deadline: float) -> list[Any]:
    """Nothing can interrupt a look-up, so it gets a thread that we can leave behind."""
    resolve = resolver()
    answers: list[Any] = []

    def ask() -> None:
        try:
            answers.append(resolve(*address, 0, socket.SOCK_STREAM))
        except (OSError, ValueError) as error:
            answers.append(error)

    if _is_an_ip(address[0]):
        ask()
    else:
        threads.run_within(left_until(deadline), ask)
    if not answers:
        raise TimeoutError("looking up the name timed out")
    if isinstance(answers[0], Exception):
        raise answers.pop()
    return list(answers[0])


def _is_an_ip(host: str) -> bool:
    with suppress(ValueError):
        return bool(ipaddress.ip_address(host))
    return False
