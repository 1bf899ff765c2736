"""`patch_kanban`: board events for a SQLite table, an ORM's model or any store."""

import sys
from typing import TYPE_CHECKING, Any, Unpack

from otelhooks import rules
from otelhooks.boards.libraries import libraries
from otelhooks.boards.rows import Board
from otelhooks.boards.stores import patch as stores
from otelhooks.core.registry import HookRegistry, default
from otelhooks.patching.engine import Missing, Patch, once
from otelhooks.rules import KanbanRule

if TYPE_CHECKING:
    from otelhooks.keywords import KanbanKeywords


def patch_kanban(
    target: object = None, *, registry: HookRegistry | None = None, **rule: "Unpack[KanbanKeywords]"
) -> Patch:
    """Make a task board announce its changes as `kanban_task_*` events.

    Args:
        target: A Django, SQLAlchemy or SQLModel model, or a class or module that stores tasks. A
            name such as `"shop.models:Task"` is patched when its module is imported. For a SQLite
            table, give `table` instead.
        registry: Whose subscribers hear the events, if not those of the default registry.
        **rule: The keys that it needs if its names are not the usual ones.

    Returns:
        A `Patch`. If it can't be applied, its `status` says so and a warning is logged.

    Raises:
        TypeError: A key of the rule is unknown, or its value has the wrong type.
        ValueError: The target's name is malformed. Or both a target and a `table` are given, or
            neither, or a `table` with keys that name methods.
    """
    return apply(rules.make(KanbanRule, target, rule), registry)


def apply(rule: KanbanRule, registry: HookRegistry | None = None) -> Patch:
    key = ("kanban", rule, registry or default)
    if rule.table:
        from otelhooks.boards.tables.patch import tap

        board = Board(rule.table, rule, registry)
        patch = once(key, sys.modules["sqlite3"], lambda patch, _: tap(patch, board))
        patch.target = rule.subject()
        return patch

    def cover(patch: Patch, target: Any) -> None:
        if orm := libraries().unknown_orm_of(target):
            raise Missing(
                f"it is a model of {orm}, whose writes we can't hear. On SQLite, name its table "
                "with --kanban-table. Otherwise name the class or module that changes the tasks"
            )
        model_class = None if rule.names_methods() else libraries().model_class_for(target)
        if model_class is None:
            return stores.cover(patch, target, rule, registry)
        try:
            model = model_class(target, Board(target.__name__, rule, registry))
        except Missing:
            if not stores.is_readable(target, rule):  # Or it is a board that holds the tasks.
                raise
            return stores.cover(patch, target, rule, registry)
        model.watch(patch)
        return None

    return once(key, rule.target, cover)
