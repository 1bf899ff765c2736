"""Every change that we make to the process, in one list. `otelhooks doctor` shows it.

The libraries that we patch are not here: each of those has a `Patch`.
"""

from typing import Any

from otelhooks.core.replacing import Undo, UndoStack, replace_attribute

ALL: list["ProcessChange"] = []


class ProcessChange:
    """One kind of change: when it is made, why, and how to take it back."""

    def __init__(
        self, name: str, when: str, why: str, *, switch: str = "", stays: bool = False
    ) -> None:
        """`switch` is the word that turns this change off in the `disable` setting.

        A change that `stays` outlives `shutdown`: subscribers need it, or Python can't remove it.
        """
        self.name, self.when, self.why, self.switch, self.stays = name, when, why, switch, stays
        self._undos = UndoStack()
        ALL.append(self)

    @property
    def is_made(self) -> bool:
        return bool(self._undos)

    def undone_by(self, undo: Undo) -> None:
        self._undos.add(undo)

    def replace(self, owner: Any, name: str, ours: object) -> None:
        """Replace an attribute that `owner` has, until `undo`."""
        if name not in vars(owner):
            raise KeyError(name)
        self.undone_by(replace_attribute(owner, name, ours))

    def undo(self) -> None:
        self._undos.run()


IMPORT_HOOK = ProcessChange(
    "sys.meta_path", "at the start", "to patch a library as it is imported", stays=True
)
CALLBACKS = ProcessChange(
    "atexit.register, os.register_at_fork",
    "on first use",
    "to flush, and to reset a child",
    stays=True,
)
SCRIPT_TRACER = ProcessChange(
    "sys.settrace", "for a rule on the script", "until it has defined the class", stays=True
)
CHILD_TOTALS = ProcessChange(
    "$_OTELHOOKS_TALLIES", "with telemetry", "for child processes to join the summary"
)
SIGTERM_HANDLER = ProcessChange(
    "SIGTERM, signal.signal", "with telemetry", "to flush before dying of it", switch="sigterm"
)
EXIT_CALLS = ProcessChange(
    "os._exit, os.execv, os.execve", "with telemetry", "to flush, since they skip atexit"
)
API_PROXIES = ProcessChange(
    "OpenTelemetry's proxies", "with telemetry", "to export the application's own telemetry"
)
SPAN_ENDS = ProcessChange(
    "The SDK's Span.end", "with traces", "to link a slow call to the spans inside it"
)
THREAD_STARTS = ProcessChange(
    "Thread.start, ThreadPoolExecutor.submit",
    "at the first operation",
    "to carry it into threads",
    switch="threads",
)
POOL_JOBS = ProcessChange(
    "ThreadPoolExecutor.submit",
    "with Django or SQLAlchemy",
    "to count the queries of a call's jobs",
)
THREADS = ProcessChange(
    "threads, threading.current_thread", "at the first event", "to work in the background, unlisted"
)
FORK_WARNING = ProcessChange(
    "warnings.filters", "at a fork, from 3.12", "so that Python doesn't warn of our threads"
)


by_attach = UndoStack()
"""Ends an `otelhooks attach`, which must be gone before the program itself starts otelhooks."""


def undo_all() -> None:
    for change in reversed(ALL):
        change.undo()
