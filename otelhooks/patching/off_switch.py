"""The emergency switch, `OTEL_SDK_DISABLED=true`: a patch waits until a subscriber needs it."""

from collections.abc import Callable, Collection
from weakref import WeakSet

from otelhooks.core.events import HookEvent, is_agent_event
from otelhooks.core.registry import SubscriptionTable, default
from otelhooks.export import variables

Events = Collection[str] | None
"""The events that a patch can fire. None means that it can fire any."""

AGENT_EVENTS = tuple(filter(is_agent_event, HookEvent))
BOARD_EVENTS = tuple(each for each in HookEvent if each.startswith("kanban_"))
JOB_EVENTS = tuple(each for each in HookEvent if each.startswith("job_"))

WAITING = "OTEL_SDK_DISABLED is true, and no subscriber needs it"


class OffSwitch:
    """Holds back patches while it is set. A patch that it has released stays in place."""

    def __init__(self) -> None:
        self.is_set: Callable[[], bool] = variables.sdk_disabled
        self._waiting: dict[Callable[[], object], Events] = {}
        self._tables = WeakSet([default.table])

    def when_needed(self, events: Events, patch: Callable[[], object]) -> None:
        """Call `patch` now or, if the switch is set, once one of `events` has a subscriber."""
        if not self.is_set():
            patch()
            return
        self._waiting[patch] = events
        self._release(self._is_heard)

    def note_subscription(self, table: SubscriptionTable) -> None:
        self._tables.add(table)
        self._release(self._is_heard)

    def look_again(self) -> None:
        """Make every patch that waits, if the switch is no longer set."""
        self._release(lambda _: not self.is_set())

    def ignore(self) -> None:
        """Patch as usual from now on, for `doctor` or a test that has to see everything."""
        self.is_set = lambda: False
        self.look_again()

    def _release(self, is_needed: Callable[[Events], bool]) -> None:
        for patch, events in list(self._waiting.items()):
            # `pop` says whether another thread, or an import inside a patch, has got here first.
            if is_needed(events) and self._waiting.pop(patch, self) is not self:
                patch()

    def _is_heard(self, events: Events) -> bool:
        return any(
            table.all() if events is None else any(map(table.route, events))
            for table in self._tables.copy()
        )


off_switch = OffSwitch()
