"""Answers what `boards` asks about libraries. It imports none that the program doesn't use."""

import sys
from contextvars import ContextVar, copy_context
from functools import cache, partial
from typing import Any

from otelhooks.boards.libraries import Libraries
from otelhooks.boards.stores.conventions import StoreReader
from otelhooks.boards.stores.database import Database
from otelhooks.integrations.boards import dbapi, orms
from otelhooks.patching.engine import replace_functions, when_imported


def _databases_for(
    reader: StoreReader, callers: dict[str, Any], is_nested: bool
) -> dict[str, Database]:
    """Each library that a call to a store may write through."""
    found: dict[str, Database] = {
        "dbapi": dbapi.PlainConnections(reader, callers.get("dbapi"), is_nested)
    }
    if "sqlalchemy" in sys.modules:
        from otelhooks.integrations.boards.sqlalchemy.stores import SQLAlchemy

        found["sqlalchemy"] = SQLAlchemy(reader, callers.get("sqlalchemy"))
    if "django.db.models" in sys.modules:
        from otelhooks.integrations.boards.django.stores import Django

        found["django"] = Django()
    return found


def _is_a_file_lock(value: object) -> bool:
    return str(type(value).__module__).startswith("filelock.") and not issubclass(type(value), type)


def _note_callers_loop(callers_loop: ContextVar[Any]) -> None:
    when_imported("aiosqlite.core", partial(_patch_aiosqlite, callers_loop))


@cache
def _patch_aiosqlite(callers_loop: ContextVar[Any]) -> None:
    """aiosqlite works in a thread that has neither the caller's trace, nor its loop."""
    from asyncio import get_running_loop

    def in_callers_context(original: Any) -> Any:
        async def _execute(self: Any, fn: Any, *args: Any, **kwargs: Any) -> Any:
            context = copy_context()
            context.run(callers_loop.set, get_running_loop())
            return await original(self, partial(context.run, fn), *args, **kwargs)

        return _execute

    replace_functions(sys.modules["aiosqlite.core"].Connection, _execute=in_callers_context)


LIBRARIES = Libraries(
    orms=orms.KNOWN,
    model_class_for=orms.model_class_for,
    unknown_orm_of=orms.unknown_orm_of,
    databases_for=_databases_for,
    may_lead_to_a_database=dbapi.may_lead_to_a_database,
    is_exhausted_pool=dbapi.is_exhausted,
    is_a_database_error=dbapi.is_a_database_error,
    with_known_locks={
        *("_thread", "threading", "multiprocessing", "gevent", "eventlet"),
        *("asyncio", "trio", "anyio"),
    },
    is_a_file_lock=_is_a_file_lock,
    note_callers_loop=_note_callers_loop,
)
