"""What a process runs when the command asks it to, in a new thread.

The command sends this file's text, so it works whichever otelhooks the process has, or none.

Each message has a connection of its own. So we hold a descriptor only for a moment, no child
inherits one, and a command that has been killed is noticed at the next message.
"""

import _signal  # type: ignore[import-not-found]
import _socket  # gevent and eventlet patch only `socket`.
import os
import sys

_PATIENCE = 5.0


class CommandSocket:
    """The way to the command that is listening at `address`."""

    def __init__(self, address: str, owner: int, secret: str) -> None:
        self.address, self._owner, self._secret = address, owner, secret

    def send(self, kind: str, **fields: object) -> bool:
        """Send a message, and return whether the command wants us to stay."""
        import json

        message = json.dumps({"kind": kind, "pid": os.getpid(), **fields}, default=str)
        try:
            # Once the command has removed its folder, any user could make one by that name.
            if os.lstat(self.address).st_uid != self._owner:
                return False
            connection = _socket.socket(_socket.AF_UNIX)
            opened = os.fstat(connection.fileno())
            try:
                connection.settimeout(_PATIENCE)
                connection.connect(self.address)
                connection.sendall(f"{self._secret}{message}\n".encode())
                return connection.recv(1) == b"1"
            finally:
                _close(connection, opened)
        except ConnectionRefusedError:  # The command was killed.
            _remove(self.address)
        except OSError:
            pass
        return False


def _close(connection: _socket.socket, opened: os.stat_result) -> None:
    """Unless the program has closed it for us, in which case the number may be a file of theirs."""
    descriptor = connection.detach()
    if os.path.samestat(os.fstat(descriptor), opened):
        os.close(descriptor)


def main(script: str, address: str, owner: int, secret: str, version: str, records: bool) -> None:
    """Attach, or tell the command why not. `script` is the file that the process was given."""
    blocked = _signal.pthread_sigmask(_signal.SIG_BLOCK, _signal.valid_signals())
    try:
        command = CommandSocket(address, owner, secret)
        if not command.send("answered"):
            _remove(script)
            return
        try:
            refusal = _attach(command, version, records)
        except Exception as error:
            refusal = f"could not load otelhooks: {error!r}"
        if refusal:
            command.send("refused", why=refusal)
    except BaseException:  # Python would print it on the program's stderr.
        pass
    finally:  # Under gevent or eventlet, our thread is only a greenlet of the main one.
        _signal.pthread_sigmask(_signal.SIG_SETMASK, blocked)


def _attach(command: CommandSocket, version: str, records: bool) -> str | None:
    from importlib.util import find_spec

    if "otelhooks_start" in sys.modules:
        return "already has otelhooks: it was started by `otelhooks run`"
    if "otelhooks.loading.on_first_use" in sys.modules:
        return "already has otelhooks: its own code uses it"
    if getattr(find_spec("otelhooks"), "origin", None) is None:  # Any folder passes for a package.
        return f"has no otelhooks: install otelhooks=={version} for {sys.executable}"
    from otelhooks import __version__ as its_version

    if its_version != version or find_spec("otelhooks.attach") is None:
        return f"has otelhooks {its_version}, and this command needs its own version, {version}"
    import otelhooks.runtime.process.unfinished_imports  # noqa: F401  In case it forks meanwhile.
    from otelhooks.attach import attachment

    return attachment.begin(command, records)


def _remove(file: str) -> None:
    """Tidy up after a command that was killed, if we may. The last to do so removes its folder."""
    try:
        os.remove(file)
        os.rmdir(os.path.dirname(file))
    except OSError:
        pass
