"""Where Django and SQLAlchemy send a query. Their integrations include these seams.

All are on classes, so they cover connections that exist already, and add no listener or wrapper
that the program could see.
"""

from types import FrameType
from typing import Any

from otelhooks.kit import QuerySeams

_CURSOR = "django.db.backends.utils:CursorWrapper"
_CONNECTION = "sqlalchemy.engine.base:Connection"


def _of_django(args: tuple[Any, ...], caller: FrameType) -> tuple[object, FrameType] | None:
    database = args[0].db
    if database.needs_rollback:  # Django will refuse to send it.
        return None
    # The program's `execute_wrappers` are its own code, but not the line that asked for the query.
    frame: FrameType | None = caller if database.execute_wrappers else None
    while frame is not None and frame.f_code.co_name != "_execute_with_wrappers":
        frame = frame.f_back
    return args[1] if len(args) > 1 else "", frame or caller


def _of_sqlalchemy(args: tuple[Any, ...], caller: FrameType) -> tuple[object, FrameType]:
    """The third argument is the SQL itself, or the execution context that has it."""
    return getattr(args[2], "statement", args[2]) if len(args) > 2 else "", caller


_seams = QuerySeams()

DJANGO_QUERIES = [
    *(_seams.sends(_CURSOR, name, _of_django) for name in ("_execute", "_executemany", "callproc")),
    _seams.pool(),
    _seams.pool("asgiref.current_thread_executor:CurrentThreadExecutor"),
    _seams.shares_a_context("django.dispatch.dispatcher", "_run_parallel"),  # Since Django 6.
]

# Not the dialect's `do_execute`, which some dialects and listeners replace.
SQLALCHEMY_QUERIES = [
    _seams.sends(_CONNECTION, "_exec_single_context", _of_sqlalchemy),
    _seams.sends(_CONNECTION, "_cursor_execute", _of_sqlalchemy),
    _seams.yields("sqlalchemy.engine.default:DefaultDialect", "_deliver_insertmanyvalues_batches"),
    _seams.pool(),
]
