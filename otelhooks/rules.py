"""What a user can say about a store, a job manager or a bus, in Python or in TOML.

`keywords.py` has the same keys with their types and meanings, for editors.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, TypeVar

from otelhooks.core.annotations import annotations_of

Names = tuple[str, ...]

# The usual words for an ending, in lower case. Boards, jobs and the report all go by these.
DONE: Names = (
    *("done", "completed", "complete", "finished", "closed", "resolved"),
    *("success", "successful", "succeeded"),
)
FAILED: Names = ("failed", "fail", "failure", "error", "errored", "crashed", "timed_out", "timeout")
CANCELLED: Names = (
    *("cancelled", "canceled", "aborted", "stopped", "revoked", "terminated"),
    *("killed", "rejected", "skipped", "expired"),
)
"""It has ended, but has neither succeeded nor failed."""


@dataclass(frozen=True)
class Rule:
    """What to patch."""

    target: object
    """A class, a module, "pkg.module:Class" or "pkg.module"."""

    def subject(self) -> str:
        return str(self.target)


@dataclass(frozen=True)
class KanbanRule(Rule):
    """A board's methods and fields, where their names are not the conventional ones."""

    # Methods, in addition to those with conventional names.
    create: Names = ()
    move: Names = ()
    claim: Names = ()
    delete: Names = ()
    bulk: Names = ()
    ignore: Names = ()
    # How tasks are read.
    get: str = ""
    list: str = ""
    id_arg: str = ""
    id_field: str = ""
    status_field: str = ""
    assignee_field: str = ""
    board: str = ""
    # Statuses that also announce kanban_task_done, _blocked and _failed.
    done: Names = DONE
    blocked: Names = ("blocked",)
    failed: Names = FAILED
    exclusive: bool = False
    table: str = ""
    """In any SQLite database. It takes the place of `target`."""

    def subject(self) -> str:
        return f"table {self.table}" if self.table else super().subject()

    def names_methods(self) -> bool:
        return any(getattr(self, key, None) for key in _METHOD_KEYS)


@dataclass(frozen=True)
class JobsRule(Rule):
    """A job manager's methods, where their names are not the conventional ones."""

    submit: Names = ()
    run: Names = ()
    cancel: Names = ()
    fail: Names = ()
    ignore: Names = ()
    get: str = ""
    id_field: str = ""
    name_field: str = ""
    error_field: str = ""


@dataclass(frozen=True)
class BusRule(Rule):
    """An event bus's names, where they are not the conventional ones."""

    call: Names = ()
    publish: Names = ()
    ignore: Names = ()


R = TypeVar("R", bound=Rule)

_METHOD_KEYS = "create move claim delete bulk get list submit run cancel fail publish".split()  # noqa: SIM905
_TARGET = re.compile(r"\w+(\.\w+)*(:\w+(\.\w+)*)?")


def make(rule_class: type[R], target: object, options: Mapping[str, object]) -> R:
    """Check a rule and build it. A list of names may be given as one name."""
    if isinstance(target, str) and not _TARGET.fullmatch(target):
        raise ValueError(f"a target is 'pkg.module:Class' or 'pkg.module', not {target!r}")
    defaults = {f.name: f.default for f in fields(rule_class) if f.name != "target"}
    values: dict[str, Any] = {}
    for key, value in options.items():
        if key not in defaults:
            raise TypeError(f"unknown key {key!r}; the keys are {', '.join(defaults)}")
        if isinstance(defaults[key], tuple):
            names = tuple(value) if isinstance(value, list | tuple | set) else (value,)
            if not all(isinstance(name, str) for name in names):
                raise TypeError(f"{key} must be a name or a list of names, not {value!r}")
            value = names
        elif type(value) is not type(defaults[key]):
            raise TypeError(f"{key} must be a {type(defaults[key]).__name__}, not {value!r}")
        values[key] = value
    _check_subject(rule_class, target, values)
    return rule_class(target, **values)


def _check_subject(rule_class: type[Rule], target: object, values: Mapping[str, Any]) -> None:
    if not values.get("table"):
        if target is None:
            raise ValueError(f"it has no target{' or table' if rule_class is KanbanRule else ''}")
    elif target is not None:
        raise ValueError("it has both a target and a table")
    elif unfit := [
        key for key in (*_METHOD_KEYS, "ignore", "id_arg", "exclusive") if key in values
    ]:
        raise ValueError(f"{unfit[0]} is for a store's methods, and a table has none")


def check_names(rule: Rule, classes: Sequence[object]) -> None:
    """Raise if the rule names a method that none of `classes` has: it would lose events."""
    for key in _METHOD_KEYS:
        names = getattr(rule, key, ())
        for name in [names] if isinstance(names, str) else names:
            has = _may_have if key == "list" else hasattr
            if name and not any(has(each, name) for each in classes):
                raise AttributeError(f"it has no {name!r}, which the rule names under {key}")


def _may_have(cls: object, path: str) -> bool:
    """Whether instances may have the attribute, going by the class's annotations and code."""
    name = path.partition(".")[0]
    members = [m for each in getattr(cls, "__mro__", ()) for m in vars(each).values()]
    codes = (getattr(member, "__code__", None) for member in members)
    declared = map(annotations_of, getattr(cls, "__mro__", ()))
    named = (*declared, *(code.co_names for code in codes if code))
    return hasattr(cls, name) or any(name in names for names in named)


def from_setting(rule_class: type[R], item: object) -> R:
    if not isinstance(item, Mapping):
        if not isinstance(item, str | type):
            raise TypeError(f"a rule is a target or a table, not {item!r}")
        return make(rule_class, item, {})
    options = {str(key).lower().replace("-", "_"): value for key, value in item.items()}
    return make(rule_class, options.pop("target", None), options)
