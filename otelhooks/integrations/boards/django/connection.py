"""Django's connections, and the seam through which all their statements pass."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, ClassVar

from django.db.backends.utils import CursorWrapper
from django.utils import translation

from otelhooks.boards.changes import publish
from otelhooks.boards.journal import Journal
from otelhooks.boards.models.cursor import WatchingCursor, is_a_plain_read, prepare_for
from otelhooks.boards.models.model import Column, OrmConnection
from otelhooks.boards.rows import Board
from otelhooks.core.faults import contained
from otelhooks.integrations.boards.django import commits
from otelhooks.integrations.boards.drivers import Psycopg, driver_of
from otelhooks.kit.announcements import Announcement
from otelhooks.kit.interrupt_safe import always
from otelhooks.patching.engine import replace_functions


class DjangoConnection(OrmConnection):
    watched: ClassVar[dict[str, list[Any]]] = {}

    def __init__(self, theirs: Any, notes: dict[object, Any]) -> None:
        super().__init__(theirs, theirs.vendor, driver_of(theirs.connection), notes)

    def board_of(self, model: Any) -> Board:
        board: Board = model.board
        return board if self.theirs.alias == "default" else board.named(self.theirs.alias)

    def converter(self, column: Column) -> Callable[[Any], Any] | None:
        field, theirs = column.source, self.theirs
        expression = field.get_col(field.model._meta.db_table)
        steps = theirs.ops.get_db_converters(expression) + expression.get_db_converters(theirs)
        words = _words(field) if column.is_status and not column.hops else {}

        def convert(value: Any) -> Any:
            for step in steps:
                value = step(value, expression, theirs)
            return words.get(value, value) if words else value

        return convert if steps or words else None

    def is_shared_by_threads(self) -> bool:
        return bool(self.theirs.allow_thread_sharing)

    def can_fetch_many(self) -> bool:
        return isinstance(self.driver, Psycopg)

    def fetch_many(self, cursor: Any, sql: str, parameters: list[Any]) -> tuple[list[Any], int]:
        return Psycopg.fetch_many(cursor, sql, parameters)

    def will_wait(self) -> None:
        commits.will_wait(self.theirs)


def at_commit(connection: Any, announcement: Announcement) -> None:
    """Make the announcement when Django's connection commits, or now if it has no transaction."""
    if not commits.has_transaction(connection):
        publish([announcement])
        return
    hear_statements()
    commits.will_wait(connection)
    Journal.begun_on(connection, driver_of(connection.connection)).add(announcement)


@cache
def hear_statements() -> None:
    """Patch Django below the program's `execute_wrappers`, so that those see no rewritten SQL."""
    commits.hear_commits()
    replace_functions(CursorWrapper, _execute=_executing, _executemany=_executing)


def _executing(original: Any) -> Any:
    def execute(wrapper: Any, sql: Any, *args: Any) -> Any:
        if type(wrapper.cursor) is WatchingCursor:  # It had the result of the last statement.
            wrapper.cursor = wrapper.cursor._target
        if (connection := _if_it_concerns_us(wrapper.db, sql)) is None:
            return original(wrapper, sql, *args)
        ours = WatchingCursor(wrapper.cursor, connection)

        def run() -> Any:
            wrapper.cursor = ours
            return original(wrapper, sql, *args)

        return always(run, partial(_step_aside, wrapper, ours))

    return execute


@contained
def _if_it_concerns_us(theirs: Any, sql: object) -> DjangoConnection | None:
    commits.catch_up(theirs)
    if is_a_plain_read(sql):
        return None
    notes = vars(theirs).setdefault(commits.NOTES, {})
    needs_our_cursor = prepare_for(sql, theirs, notes, DjangoConnection.watched)
    return DjangoConnection(theirs, notes) if needs_our_cursor else None


def _step_aside(wrapper: Any, ours: WatchingCursor) -> None:
    if not ours.has_own_result():
        wrapper.cursor = ours._target


def _words(field: Any) -> dict[Any, str]:
    """A choice that is stored as a number is known by its label, as an enum is by its name."""
    numbered = [(value, name) for value, name in field.flatchoices if isinstance(value, int)]
    if not numbered:
        return {}
    with translation.override(None):
        return {value: str(name).lower().replace(" ", "_") for value, name in numbered}
