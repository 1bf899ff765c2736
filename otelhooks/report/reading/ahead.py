"""`lines.read` in a second process, which parses the next lines while the first stores these."""

import pickle
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import msgspec

from otelhooks.report.reading import lines

_read_from = msgspec.msgpack.Decoder(lines.Read).decode


def read(unread: list[tuple[Path, int]]) -> Iterator[lines.Read]:
    # The child gets exactly our `sys.path`, so that it runs this same code. It has a session of its
    # own, so that Ctrl-C doesn't reach it. It ends when its pipe closes.
    start = f"import sys; sys.path[:] = {sys.path!r}; import {__name__} as it; it.serve()"
    pipe = subprocess.PIPE
    with subprocess.Popen(
        [sys.executable, "-I", "-c", start],
        stdin=pipe,
        stdout=pipe,
        stderr=subprocess.DEVNULL,
        pipesize=2**20,
        start_new_session=True,
    ) as reader:
        assert reader.stdin and reader.stdout
        with reader.stdin:
            pickle.dump(unread, reader.stdin)
        try:
            while (reply := pickle.load(reader.stdout)) is not None:
                if isinstance(reply, Exception):
                    raise reply
                yield _read_from(reply)
        except (EOFError, pickle.UnpicklingError):
            raise ChildProcessError("the process that read the recording has died") from None


def serve() -> None:
    """The child's side: send each parsed line, and then None or the exception that stopped it."""
    out, ending = sys.stdout.buffer, None
    try:
        for line in lines.read(pickle.load(sys.stdin.buffer)):
            pickle.dump(msgspec.msgpack.encode(line), out)
    except Exception as error:
        ending = error
    pickle.dump(ending, out)
