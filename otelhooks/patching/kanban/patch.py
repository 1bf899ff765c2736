"""`patch_kanban`: board events for a SQLite table, an ORM's model or any store."""

import sys
from typing import TYPE_CHECKING, Any, Unpack

from otelhooks import rules
from otelhooks.core.registry import HookRegistry, default
from otelhooks.patching.engine import Missing, Patch, once
from otelhooks.patching.kanban import orms
from otelhooks.patching.kanban.rows import Board
from otelhooks.patching.kanban.stores import patch as stores
from otelhooks.rules import KanbanRule

if TYPE_CHECKING:
    from otelhooks.keywords import KanbanKeywords


def patch_kanban(
    target: object = None, *, registry: HookRegistry | None = None, **rule: "Unpack[KanbanKeywords]"
) -> Patch:
    """Make a board announce its changes.

    `target` is a model, a class, a module or "pkg.module:Class". One that is not imported yet is
    patched then. For a SQLite table, give `table` in its place. Usual names need no other `rule`.
    """
    return apply(rules.make(KanbanRule, target, rule), registry)


def apply(rule: KanbanRule, registry: HookRegistry | None = None) -> Patch:
    key = ("kanban", rule, registry or default)
    if rule.table:
        from otelhooks.patching.kanban.tables.patch import tap

        board = Board(rule.table, rule, registry)
        patch = once(key, sys.modules["sqlite3"], lambda patch, _: tap(patch, board))
        patch.target = rule.subject()
        return patch

    def cover(patch: Patch, target: Any) -> None:
        model_class = None if rule.names_methods() else orms.model_class_for(target)
        if model_class is None:
            return stores.cover(patch, target, rule, registry)
        try:
            model = model_class(target, Board(target.__name__, rule, registry))
        except Missing:
            if not stores.is_readable(target, rule):  # Or it is a board that holds the tasks.
                raise
            return stores.cover(patch, target, rule, registry)
        return model.watch(patch)

    return once(key, rule.target, cover)
