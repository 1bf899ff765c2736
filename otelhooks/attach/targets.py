"""Asking a process and its Python children to run our script, and saying why one can't be asked."""

import os
import re
import sys
import time
from collections.abc import Callable, Container, Iterator
from contextlib import suppress
from pathlib import Path

import psutil

NEW_FOR = 1.0
"""Seconds before a process is asked that is new, or has left us.

By then a forked one has reported by itself, and one that was ending has ended.
"""
_OURS = f"{sys.version_info.major}.{sys.version_info.minor}"


class CannotAttach(Exception):
    """The message is one line, which says why and what to do."""


class NotOurPython(CannotAttach):
    """The process is not Python at all, has ended, or is too young to tell."""


class Targets:
    """A process, and all those below it."""

    def __init__(self, pid: int, new_script: Callable[[], Path]) -> None:
        """Ask the process, or raise `CannotAttach`."""
        self.unanswered: dict[psutil.Process, Path] = {}
        """Each process that has yet to run its script."""
        self.refusals: dict[int, str] = {}
        self._new_script = new_script
        try:
            self.top = psutil.Process(pid)
        except psutil.NoSuchProcess:
            raise CannotAttach(f"there is no process {pid}") from None
        self._due = dict.fromkeys(self._family(), time.monotonic())
        self._ask(self.top)

    def ask_the_rest(self, attached: Container[int]) -> None:
        """Ask the children, and ask again any process that has left, as one does to `exec`."""
        now = time.monotonic()
        self._due = {each: self._due.get(each, now + NEW_FOR) for each in self._family()}
        for process, due in self._due.items():
            pid = process.pid
            is_settled = pid in attached or pid in self.refusals or process in self.unanswered
            if is_settled:
                self._due[process] = now + NEW_FOR
            elif now >= due:
                try:
                    self._ask(process)
                except NotOurPython:  # It is tried again, as a shell may yet `exec` Python.
                    self._due[process] = now + NEW_FOR
                except CannotAttach as why:
                    self.refusals[pid] = str(why)

    def unasked(self) -> set[int]:
        pids = {each.pid for each in self._family() if each not in self.unanswered}
        return pids - self.refusals.keys()

    def note_answer(self, pid: int) -> None:
        for process in [each for each in self.unanswered if each.pid == pid]:
            self.unanswered.pop(process).unlink(missing_ok=True)

    def silent(self) -> list[int]:
        return [each.pid for each in self.unanswered if is_alive(each.pid)]

    def withdraw(self) -> bool:
        """Take back the requests that have not been run, and return whether all could be.

        A process keeps only the latest request, so we replace ours with an empty file.
        """
        waiting = [each for each in self.unanswered if each.is_running() and is_alive(each.pid)]
        are_withdrawn = True
        for process in waiting:
            try:
                _remote_exec(process.pid, os.devnull)
            except (OSError, RuntimeError):
                are_withdrawn = False
        if waiting:
            time.sleep(0.2)  # One may have just read its script's name, and be about to open it.
        return are_withdrawn

    def _family(self) -> list[psutil.Process]:
        with suppress(psutil.Error):  # Also if another process has been given its id.
            children = self.top.children(recursive=True)
            return [self.top, *(each for each in children if each.pid != os.getpid())]
        return []

    def _ask(self, process: psutil.Process) -> None:
        script = self._new_script()
        try:
            if _is_hidden_from(process, script):
                raise CannotAttach(
                    f"process {process.pid} can't see {script.parent.parent}: "
                    "if it is in a container, run this command in there"
                )
            self.unanswered[process] = script
            _remote_exec(process.pid, str(script))
        except (OSError, RuntimeError, CannotAttach) as error:
            self.unanswered.pop(process, None)
            script.unlink()
            raise error if isinstance(error, CannotAttach) else _explain(process, error) from None


def is_alive(pid: int) -> bool:
    with suppress(psutil.NoSuchProcess):
        return bool(psutil.Process(pid).status() != psutil.STATUS_ZOMBIE)
    return False


def _remote_exec(pid: int, script: str) -> None:
    vars(sys)["remote_exec"](pid, script)  # Type checkers know it only from Python 3.14.


def _is_hidden_from(process: psutil.Process, script: Path) -> bool:
    root = f"/proc/{process.pid}/root"
    return os.path.exists(root) and not os.path.exists(f"{root}{script}")


def _explain(process: psutil.Process, error: BaseException) -> CannotAttach:
    """Python's own errors speak of sections and offsets, and are the same for most causes."""
    who, causes = f"process {process.pid}", list(_with_causes(error))
    if "not enabled in the remote process" in str(error):
        return CannotAttach(
            f"{who} has remote debugging disabled: start it without "
            "PYTHON_DISABLE_REMOTE_DEBUG and -X disable-remote-debug"
        )
    try:
        if any(isinstance(each, PermissionError) for each in causes):
            raise psutil.AccessDenied
        name, version = process.name(), _python_of(process)
    except psutil.AccessDenied:
        return CannotAttach(f"no permission to attach to {who}: {_what_grants_permission()}")
    except psutil.NoSuchProcess:
        return NotOurPython(f"{who} has ended")
    if version is None:
        return NotOurPython(f"{who} ({name}) is not Python")
    if version == _OURS:
        return NotOurPython(f"can't attach to {who}: {causes[-1]}")
    if tuple(map(int, version.split("."))) < (3, 14):
        return CannotAttach(f"{who} is Python {version}, and attach needs 3.14 or later")
    return CannotAttach(
        f"{who} is Python {version}, and this command {_OURS}: run it with that process's Python"
    )


def _with_causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


def _python_of(process: psutil.Process) -> str | None:
    """The version, from the name of its program or of a library that it has loaded."""
    libraries = process.memory_maps() if hasattr(process, "memory_maps") else []
    paths = "\n".join([process.exe(), *(each.path for each in libraries)])
    found = re.search(r"(?:/(?:lib)?python|Python.framework/Versions/)(\d\.\d+)", paths)
    return found[1] if found else None


def _what_grants_permission() -> str:
    if sys.platform != "linux":
        return "run this command with sudo"
    with suppress(OSError):
        if Path("/proc/sys/kernel/yama/ptrace_scope").read_text().strip() == "3":
            return "kernel.yama.ptrace_scope is 3, which forbids it to everyone"
    return (
        "it takes root with CAP_SYS_PTRACE (sudo; in Docker, --cap-add SYS_PTRACE), "
        "or the same user while kernel.yama.ptrace_scope is 0"
    )
