"""What `doctor` says of each rule: what it wraps and skips, and what would be better."""

import inspect
import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from types import FunctionType, ModuleType
from typing import Any

from otelhooks.boards.changes import STATUSES
from otelhooks.boards.rows import Board
from otelhooks.cli.integration_checks import Row, import_problem, module_of
from otelhooks.integrations.boards import orms
from otelhooks.patching.engine import Missing, Patch, is_a
from otelhooks.rules import KanbanRule, Rule

_ORDER = ("wrapped", "called", "skipped")
_TABLE = r"[\"`\[]?(\w+)[\"`\]]?"
_A_STATUS = rf"\b(?:{'|'.join(STATUSES)})\b"
_HAS_A_STATUS = re.compile(
    rf"CREATE\s+TABLE\s+(?:IF\s+NOT\s+EXISTS\s+)?{_TABLE}\s*\((?:(?!CREATE|\"{{3}})[^;])*?{_A_STATUS}"
    rf"|UPDATE\s+{_TABLE}\s+SET\s+(?:\w+\s*=[^,;\n]*,\s*)*\W?{_A_STATUS}",
    re.IGNORECASE,
)


def rule_rows(rule: Rule, patch: Patch, no_import: bool) -> Iterator[Row]:
    why = None if no_import or patch.status != "pending" else import_problem(module_of(patch))
    if why is not None and patch.status == "pending":
        yield patch.target, "missing", why
        return
    yield patch.target, patch.status, patch.reason or ""
    rows = [(f"  {name}", *finding) for name, finding in patch.report.notes.items()]
    yield from sorted(rows, key=lambda row: _ORDER.index(row[1]) if row[1] in _ORDER else -1)
    is_store = (
        patch.report.subject is not None and orms.model_class_for(patch.report.subject) is None
    )
    if isinstance(rule, KanbanRule) and not rule.table and is_store:
        for flag in dict.fromkeys(_better_flags(_modules_near(patch.report.subject))):
            yield f"  {flag}", "better", "it hears each commit, whichever code makes it"


def _better_flags(modules: list[ModuleType]) -> Iterator[str]:
    for value in (value for module in modules for value in list(vars(module).values())):
        if model_class := orms.model_class_for(value):
            with suppress(Missing):
                model_class(value, Board("", KanbanRule(value), None))
                yield f"--kanban {value.__module__}:{value.__name__}"
    source = "\n".join(map(_source, modules))
    for found in _HAS_A_STATUS.finditer(source) if "sqlite" in source else ():
        yield f"--kanban-table {found[1] or found[2]}"


def _modules_near(target: Any) -> list[ModuleType]:
    """The target's module, and the program's own modules that it imports from."""
    home = inspect.getmodule(target)
    if home is None:
        return []
    names = (_home_of(value) for value in list(vars(home).values()))
    imported = filter(None, map(sys.modules.get, dict.fromkeys(names)))
    return [home, *(each for each in imported if each is not home and _is_near(each, home))]


def _home_of(value: Any) -> str:
    if is_a(value, ModuleType):
        return str(value.__name__)
    return str(value.__module__) if is_a(value, type) or is_a(value, FunctionType) else ""


def _is_near(module: ModuleType, home: ModuleType) -> bool:
    is_same_package = module.__name__.partition(".")[0] == home.__name__.partition(".")[0]
    file = getattr(module, "__file__", None) or ""
    return is_same_package or (file.startswith(os.getcwd()) and "site-packages" not in file)


def _source(module: ModuleType) -> str:
    with suppress(OSError, TypeError):
        return inspect.getsource(module)
    return ""
