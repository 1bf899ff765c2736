"""All that boards need to know of ORMs, drivers and locks.

`integrations/boards/libraries.py` fills this in. It imports `boards`, so we load it by name, as the
catalogue loads every other integration.
"""

import pkgutil
from collections.abc import Callable, Collection
from contextvars import ContextVar
from functools import cache
from typing import Any, NamedTuple

from otelhooks.boards.models.model import Model
from otelhooks.boards.stores.database import Database


class Libraries(NamedTuple):
    orms: Collection[str]
    """The packages of the ORMs whose writes we hear."""
    model_class_for: Callable[[object], type[Model] | None]
    """The class that can watch this target, if it is a model of one of those."""
    unknown_orm_of: Callable[[object], str | None]
    """The ORM's name, if this target is a model of any other."""

    databases_for: Callable[[Any, dict[str, Database], bool], dict[str, Database]]
    """Given a store call's reader, its caller's databases, and whether it is nested in that."""
    may_lead_to_a_database: Callable[[str, Any], bool]
    """Whether a variable of this name and value may hold a connection or a pool."""
    is_exhausted_pool: Callable[[str, Any], bool]
    is_a_database_error: Callable[[Exception], bool]

    with_known_locks: Collection[str]
    """The packages whose locks can say whether they are free."""
    is_a_file_lock: Callable[[object], bool]
    """Whether it is a lock on a file, which the thread that holds it may take again."""

    note_callers_loop: Callable[[ContextVar[Any]], None]
    """Has each async SQLite driver set this variable, in its thread, to its caller's loop."""


@cache
def libraries() -> Libraries:
    found: Libraries = pkgutil.resolve_name("otelhooks.integrations.boards.libraries:LIBRARIES")
    return found
