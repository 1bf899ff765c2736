"""One run of the command: ask the processes, listen to them for a while, and see them leave."""

import time
from collections.abc import Callable, Iterator

from otelhooks.attach.inbox import Inbox
from otelhooks.attach.results import Results
from otelhooks.attach.targets import NEW_FOR, CannotAttach, Targets, is_alive

ANSWER_WITHIN = 10.0
_LEAVE_WITHIN = 10.0
_SCAN_EVERY = 0.5


class AttachRun:
    """One `interrupt` ends it early. After a second, it doesn't wait for last reports either."""

    def __init__(self, pid: int, out: str | None) -> None:
        self.results = Results(out)
        self._interrupts = 0
        self._pid, self._records = pid, out is not None
        self._next_scan = self._last_seen_alive = 0.0
        self._loading: set[int] = set()
        """The processes that have run the script, and have yet to report or refuse."""

    def interrupt(self) -> None:
        self._interrupts += 1

    def run(self, seconds: float, show: Callable[[int, float], object]) -> None:
        """Time for `seconds`, and `show` how many processes are timed and how long is left.

        Raises `CannotAttach`.
        """
        self._inbox, are_withdrawn = Inbox(self._records), True
        try:
            self._targets = Targets(self._pid, self._inbox.new_script)
            try:
                self._wait_for_the_first()
                end = time.monotonic() + seconds
                while (left := end - time.monotonic()) > 0 and self._goes_on():
                    show(len(self._timed()), left)
                    self._step()
            finally:
                self._inbox.wants_more = False
                are_withdrawn = self._targets.withdraw()
                self._see_them_leave()
        finally:
            self._inbox.close(scripts_may_yet_run=not are_withdrawn)

    def notes(self) -> Iterator[str]:
        """A sentence for each gap in the results."""
        yield from self.results.notes()
        yield from (f"Not timed: {why}" for why in self._targets.refusals.values())
        if silent := set(self._targets.silent()) - self.results.pids():
            yield f"Not timed, as idle or blocked throughout: {_processes(silent)}"
        if ended := self.results.not_left() - self._timed():
            yield f"Ended abruptly, so the last quarter of a second is missing: {_processes(ended)}"
        if stuck := self._timed():
            yield f"No last report, but all is undone as soon as it can run: {_processes(stuck)}"

    def _wait_for_the_first(self) -> None:
        """Any process will do, as the top one may do nothing but wait for its children."""
        deadline = time.monotonic() + ANSWER_WITHIN
        while not (self.results or self._interrupts):
            if not (self._targets.silent() or any(map(is_alive, self._loading | {self._pid}))):
                raise CannotAttach(f"process {self._pid} has ended")
            if time.monotonic() > deadline + (ANSWER_WITHIN if self._loading else 0):
                raise CannotAttach(
                    f"process {self._pid} did not respond in {ANSWER_WITHIN:g} s: its main thread "
                    "is idle, blocked or stopped. Try again while it has work to do"
                )
            self._step()

    def _goes_on(self) -> bool:
        """A process that becomes a daemon ends a moment before its child first reports."""
        if is_alive(self._pid) or self._timed():
            self._last_seen_alive = time.monotonic()
        return not self._interrupts and time.monotonic() < self._last_seen_alive + NEW_FOR

    def _timed(self) -> set[int]:
        return set(filter(is_alive, self.results.not_left()))

    def _step(self) -> None:
        if time.monotonic() >= self._next_scan:
            self._targets.ask_the_rest(self.results.not_left() | self._loading)
            self._next_scan = time.monotonic() + _SCAN_EVERY
        self._receive(wait=0.1)
        if not self.results and (why := self._targets.refusals.get(self._pid)):
            raise CannotAttach(why)

    def _see_them_leave(self) -> None:
        began = time.monotonic()
        self._receive(wait=0)
        while self._interrupts < 2 and (waited := time.monotonic() - began) < _LEAVE_WITHIN:
            # One that has just been forked has calls to report, though we have not heard from it.
            new = self._targets.unasked() - self.results.pids() if waited < NEW_FOR else set()
            if not any(map(is_alive, self.results.not_left() | self._loading | new)):
                break
            self._receive(wait=0.1)
        self._receive(wait=0)

    def _receive(self, wait: float) -> None:
        for message in self._inbox.take(wait):
            kind, pid = message["kind"], message["pid"]
            self._loading.discard(pid)
            if kind == "answered":
                self._targets.note_answer(pid)
                if message["is_welcome"]:
                    self._loading.add(pid)
            elif kind == "refused":
                self._targets.refusals[pid] = f"process {pid} {message['why']}"
            else:
                self.results.add(message)


def _processes(pids: set[int]) -> str:
    return f"process{'es' if len(pids) > 1 else ''} {', '.join(map(str, sorted(pids)))}"
