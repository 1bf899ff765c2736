"""The types of `**settings` and `**rule`, for editors and type checkers.

Import this only under `TYPE_CHECKING`, so that no program pays for it. At run time `settings.py`
and `rules.py` check the values, and tests/test_keywords.py keeps the two descriptions in step.
"""

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from types import ModuleType
from typing import Any, Literal, TypeAlias, TypedDict, TypeVar

T = TypeVar("T")

# Not `Collection`: a rule with a misspelt key would pass as a collection of strings.
OneOrMany: TypeAlias = T | Sequence[T] | set[T]


class KanbanKeywords(TypedDict, total=False):
    """The keys of a board's rule. Each is needed only where the board's names are unusual."""

    table: str
    """The name of a table in any SQLite database that the process opens, in place of a target."""
    id_field: str
    """The field or column that holds a task's id."""
    status_field: str
    """The one that holds its status. Except in a table, it may be dotted: `"column.name"`."""
    assignee_field: str
    """The one that says who has the task."""
    board: str
    """The board's name in events."""
    done: OneOrMany[str]
    """The statuses that announce `kanban_task_done`."""
    blocked: OneOrMany[str]
    """The statuses that announce `kanban_task_blocked`."""
    failed: OneOrMany[str]
    """The statuses that announce `kanban_task_failed`."""
    create: OneOrMany[str]
    """A store's methods that add a task."""
    move: OneOrMany[str]
    """A store's methods that may change a task."""
    claim: OneOrMany[str]
    """A store's methods that claim a task."""
    delete: OneOrMany[str]
    """A store's methods that remove a task."""
    bulk: OneOrMany[str]
    """A store's methods that may change any number of tasks."""
    ignore: OneOrMany[str]
    """A store's methods to leave alone."""
    get: str
    """The method that reads one task."""
    list: str
    """The method that reads all tasks, or the attribute that holds them."""
    id_arg: str
    """The argument of those methods that holds the task's id."""
    exclusive: bool
    """Makes calls take turns, so that two moves of one task are never merged."""


class JobsKeywords(TypedDict, total=False):
    """The keys of a job manager's rule. Each is needed only where its names are unusual."""

    submit: OneOrMany[str]
    """Methods that take a function, a coroutine or a job's record."""
    run: OneOrMany[str]
    """The worker's methods that run a job's record."""
    cancel: OneOrMany[str]
    """Methods that cancel a job."""
    fail: OneOrMany[str]
    """Methods to which the worker reports a job's error."""
    ignore: OneOrMany[str]
    """Methods to leave alone."""
    get: str
    """The method that reads one job, or its status, by id."""
    id_field: str
    """The field that holds a job's id."""
    name_field: str
    """The argument or field that holds a job's name."""
    error_field: str
    """The field in which the worker notes a job's error."""


class BusKeywords(TypedDict, total=False):
    """The keys of an event bus's rule. Each is needed only where its names are unusual."""

    call: OneOrMany[str]
    """The variables, attributes or methods through which the bus calls a subscriber."""
    publish: OneOrMany[str]
    """Methods that publish one event each time that they are called."""
    ignore: OneOrMany[str]
    """Methods to leave alone, and names whose calls are not those of subscribers."""


class KanbanSetting(KanbanKeywords, total=False):
    """A rule in the `kanban` setting."""

    target: str | type | ModuleType
    """What to patch, unless `table` is given."""


class JobsSetting(JobsKeywords):
    """A rule in the `jobs` setting."""

    target: str | type | ModuleType
    """What to patch."""


class BusSetting(BusKeywords):
    """A rule in the `bus` setting."""

    target: object
    """What to patch."""


class SettingsKeywords(TypedDict, total=False):
    """The settings, as `configure` and `instrument` take them. `None` means "not given"."""

    events: Literal["auto", "span", "log", "both"] | None
    """Whether events are exported on spans or as logs."""
    handler_spans: Literal["auto", "all", "slow", "off"] | None
    """Which calls of subscribers get a span."""
    slow_ms: float | None
    """A call that takes this many milliseconds counts as slow."""
    capture: Literal["none", "metadata", "content"] | None
    """What may leave the process."""
    capture_fields: OneOrMany[str] | None
    """Fields to export whatever `capture` says."""
    redact: Callable[[str, Any], Any] | str | None
    """A function of a field and its value, or `"module:function"`. It returns what to export."""
    out: str | PathLike[str] | None
    """A folder to record in."""
    out_max: int | str | None
    """The recording's largest size, in bytes or as in `"500MB"`."""
    kanban: OneOrMany[str | type | KanbanSetting] | None
    """Boards to patch: targets, or dicts of a `target` and `patch_kanban`'s keys."""
    kanban_table: OneOrMany[str] | None
    """SQLite tables to treat as boards."""
    jobs: OneOrMany[str | type | JobsSetting] | None
    """Job managers to patch: targets, or dicts of a `target` and `patch_jobs`'s keys."""
    bus: OneOrMany[str | type | BusSetting] | None
    """Event buses to patch: targets, or dicts of a `target` and `patch_bus`'s keys."""
    hooks: OneOrMany[str | PathLike[str]] | None
    """Files or modules of subscribers to import."""
    plugins: OneOrMany[str] | Mapping[str, Mapping[str, Any]] | None
    """Class hooks to load: their names, or a configuration for each name."""
    enable: OneOrMany[Literal["logging"]] | None
    """Integrations to switch on that are off by default."""
    disable: OneOrMany[str] | None
    """Integrations to leave unpatched, and events or subscribers to leave out of telemetry."""
