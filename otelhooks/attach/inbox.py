"""The command's end of the line: a private folder, with its socket and the scripts to be run."""

import hmac
import json
import os
import queue
import secrets
import shutil
import socketserver
import tempfile
import threading
from contextlib import suppress
from importlib.resources import files
from pathlib import Path
from typing import Any

from otelhooks.core.version import __version__

Message = dict[str, Any]

# The main thread runs this between any two bytecodes, whatever locks it holds. So it only starts a
# thread, and leaves even the compiling of `script.py` to that.
_ON_THE_MAIN_THREAD = """\
try:
    __import__("_thread").start_new_thread(exec, ({source!r}, {{"__name__": "otelhooks_attach"}}))
except RuntimeError:
    pass
"""


class Inbox:
    """Receives the processes' messages, and answers each with `wants_more`.

    A process may run as another user. So all users may pass through the folder, but none may list
    it or write to it, and a message counts only with the secret from a script of unguessable name.
    """

    def __init__(self, records: bool) -> None:
        self.wants_more = True
        self._records, self._secret = records, secrets.token_hex(16)
        self._messages: queue.SimpleQueue[Message] = queue.SimpleQueue()
        # Not TMPDIR, which may be this user's alone. systemd gives many services their own /tmp.
        shared = "/dev/shm" if os.access("/dev/shm", os.W_OK) else "/tmp"
        self._folder = Path(tempfile.mkdtemp(prefix="otelhooks-attach-", dir=shared))
        self._address = self._folder / secrets.token_hex(8)
        self._server = _Listener(str(self._address), self)
        self._address.chmod(0o666)
        self._folder.chmod(0o711)
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def new_script(self) -> Path:
        file = self._folder / f"{secrets.token_hex(16)}.py"
        line = (str(self._address), os.geteuid(), self._secret)
        arguments = (str(file), *line, __version__, self._records)
        source = f"{files(__package__).joinpath('script.py').read_text()}\nmain{arguments!a}\n"
        file.write_text(_ON_THE_MAIN_THREAD.format(source=source))
        file.chmod(0o644)
        return file

    def take(self, wait: float) -> list[Message]:
        """All that has come, after waiting at most `wait` seconds for the first."""
        messages = []
        with suppress(queue.Empty):
            messages.append(self._messages.get(timeout=wait))
        return messages + [self._messages.get() for _ in range(self._messages.qsize())]

    def close(self, scripts_may_yet_run: bool) -> None:
        """A process would print an error if its script had gone, so such scripts are left."""
        self._server.shutdown()
        self._address.unlink(missing_ok=True)
        self._server.server_close()
        if not scripts_may_yet_run:
            shutil.rmtree(self._folder, ignore_errors=True)

    def receive(self, connection: Any) -> None:
        with suppress(OSError, ValueError), connection.makefile("rb") as stream:
            connection.settimeout(5)
            if hmac.compare_digest(stream.read(len(self._secret)), self._secret.encode()):
                message, is_welcome = json.loads(stream.readline()), self.wants_more
                self._messages.put({**message, "is_welcome": is_welcome})
                connection.sendall(b"1" if is_welcome else b"0")


class _Listener(socketserver.ThreadingUnixStreamServer):
    daemon_threads = True
    request_queue_size = 1024  # A process that finds the queue full takes the command to be gone.

    def __init__(self, address: str, inbox: Inbox) -> None:
        super().__init__(address, socketserver.BaseRequestHandler)
        self._inbox = inbox

    def finish_request(self, request: Any, client_address: Any) -> None:
        self._inbox.receive(request)
