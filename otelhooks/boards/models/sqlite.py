"""Having SQLite tell each row as it was before a statement, and as it is after.

Its RETURNING has only the new values. A SET still sees the old ones, so there we pass them to a
function of ours. Triggers would do too, but making one in the middle of the program's transaction
or SELECT can abort that.
"""

import re
import sqlite3
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice
from typing import Any

from otelhooks.boards.models.model import OrmConnection
from otelhooks.boards.models.statement import RowReader, Statement
from otelhooks.boards.rows import RowChange, Values
from otelhooks.boards.sql import Write
from otelhooks.core.interrupts import suppress
from otelhooks.kit.announcements import MAX_UNCOMMITTED
from otelhooks.kit.interrupt_safe import always
from otelhooks.patching.engine import Missing

_SEEN, _UNFINISHED, _REPLACES = "sqlite.seen", "sqlite.unfinished", "sqlite.replaces"
_DEFINITION = "SELECT sql FROM sqlite_master WHERE type = 'table' AND lower(name) = ?"
_ON_CONFLICT = re.compile(r"(?<!NULL)\s+ON\s+CONFLICT\s+REPLACE", re.IGNORECASE)
_LENIENT = partial(str, encoding="utf-8", errors="replace")
_USE_THE_TABLE = "name the table, with --kanban-table"


class SQLiteStatement(Statement):
    def __init__(self, write: Write, reader: RowReader, connection: OrmConnection) -> None:
        super().__init__(write, reader, connection)
        if write.resolution == "REPLACE" or len(write.sets) > 1:
            raise Missing(f"a statement replaces rows unseen: {_USE_THE_TABLE}")
        self._rows: list[Any] = []
        self._seen: list[Any] = []
        """The old values of the rows that it updates, one row after the other."""
        # A call of our function needs the GIL, which another thread may hold as it waits its turn.
        self._reads_ahead = bool(write.sets) and (
            threading.active_count() > 1 and connection.is_shared_by_threads()
        )
        self.width = len(reader.columns)
        self.sql = (not self._reads_ahead and reader.rewritten.get(write)) or self._rewrite()

    def _rewrite(self) -> str:
        write, reader = self.write, self.reader
        body = write.sql[: write.end]
        if write.sets and not self._reads_ahead:
            body = self._showing_old_values(body)
        sql = self._returning(body, self._values_in(write.table_sql)) + write.sql[write.end :]
        # A related table's schema may differ from one execution to the next.
        if not (self._reads_ahead or any(column.hops for column in reader.columns)):
            reader.rewritten[write] = sql
        return sql

    def run(self, cursor: Any, *parameters: Any, **options: Any) -> tuple[list[Any], int]:
        notes = self.connection.notes
        log = notes.get(_SEEN, [])
        start = len(log)  # A signal handler may have interrupted another statement.
        native = self.connection.driver.native
        only_we_read = not self.write.returning and getattr(native, "text_factory", None) is str

        def execute() -> None:
            if only_we_read:  # An old row's broken text would raise after the write was made.
                native.text_factory = _LENIENT
            if self._reads_ahead:
                self._read_ahead(cursor, *parameters)
            notes[_UNFINISHED] = partial(self._fetch, cursor)
            cursor.execute(self.sql, *parameters, **options)
            self.started = time.time_ns()  # It holds the lock until its last row is fetched.
            self._fetch(cursor)
            notes.pop(_UNFINISHED, None)

        def clean_up() -> None:
            make_way(notes)
            if only_we_read:
                native.text_factory = str
            self._seen += log[start:]
            del log[start:]

        always(execute, clean_up)
        self._count = cursor.rowcount
        return self._rows, self._count

    def undo_if_refused(self, error: Exception) -> bool:
        """SQLite has undone a statement that failed. The program's own functions fail only once."""
        if str(error).startswith("user-defined"):
            return len(self._seen) % len(self.reader.columns) != 0
        if self.write.resolution == "FAIL" and isinstance(error, sqlite3.IntegrityError):
            self.lose(f"a statement that failed has kept some rows: {_USE_THE_TABLE}")
        return getattr(error, "sqlite_errorname", "") in ("SQLITE_ERROR", "SQLITE_AUTH")

    def written(self, rows: Iterable[Values]) -> Iterator[RowChange]:
        write, at, rows = self.write, self.started, [*islice(rows, MAX_UNCOMMITTED)]
        if rows and not self._count:
            self.lose("it is a view, whose triggers may write something else", len(rows))
            return
        if rows and write.verb == "INSERT" and self._table_replaces_rows():
            self.lose(f"its table replaces rows unseen: {_USE_THE_TABLE}", len(rows))
            return
        if not write.sets:
            for row in rows:
                yield (row, None, at) if write.verb == "DELETE" else (None, row, at)
            return
        if self.is_by_key and len(rows) == 1 and self._seen[:1] == [rows[0][0]]:  # The usual save.
            yield tuple(self._seen[: self.width]), tuple(rows[0]), at
        else:
            yield from self._paired(rows)

    def _paired(self, rows: list[Values]) -> Iterator[RowChange]:
        """Each new row with the old one that has its key."""
        write, at = self.write, self.started
        old_rows: dict[Any, list[Values]] = defaultdict(list)
        for old in zip(*[iter(self._seen)] * len(self.reader.columns), strict=True):
            old_rows[old[0]].append(old)
        times_written = Counter(row[0] for row in rows)
        may_have_moved = self.key.lower() in write.columns_set and not self._reads_ahead
        if (may_have_moved and old_rows.keys() - times_written) or (
            write.verb == "UPDATE" and times_written.keys() - old_rows
        ):
            self.lose(f"a statement changed primary keys: {_USE_THE_TABLE}", len(rows))
            return
        for row in rows:
            # An upsert may insert a row, and then update it.
            was_there = len(old_rows[row[0]]) >= times_written[row[0]]
            times_written[row[0]] -= 1
            yield (old_rows[row[0]].pop(0) if was_there else None, tuple(row), at)

    def _table_replaces_rows(self) -> bool:
        """Asked after a write. A read before it could keep the program from getting its lock."""
        notes, key = self.connection.notes, (_REPLACES, self.write.table)
        if key not in notes:
            with suppress(sqlite3.DatabaseError):
                (cursor := self.connection.driver.dbapi.cursor()).execute(_DEFINITION, key[1:])
                notes[key] = any(_ON_CONFLICT.search(row[0]) for row in cursor.fetchall())
        return bool(notes.get(key))

    def _showing_old_values(self, body: str) -> str:
        notes, write = self.connection.notes, self.write
        if _SEEN not in notes:
            # Both are C functions. In Python code, a signal handler's exception would become an
            # error of the program's statement.
            log: list[Any] = []
            self.connection.driver.dbapi.create_function("otelhooks_see", 1, log.append)
            self.connection.driver.dbapi.create_function("otelhooks_seen", 0, log.__len__)
            notes[_SEEN] = log
        value = next((each.value for each in write.sets[0] if len(each.columns) == 1), None)
        if value is None:
            raise Missing(f"a statement sets only lists of columns: {_USE_THE_TABLE}")
        see = ", ".join(f"otelhooks_see({each})" for each in self._values_in(write.row_sql))
        has_room = f"otelhooks_seen() < {MAX_UNCOMMITTED * len(self.reader.columns)}"
        null = f"CASE WHEN {has_room} THEN coalesce({see}) END"
        return f"{body[: value.start]} coalesce({null},{body[value]}){body[value.stop :]}"

    def _read_ahead(self, cursor: Any, parameters: Any = ()) -> None:
        write = self.write
        read = f"SELECT {', '.join(self._values_in(write.row_sql))}"
        read += f" FROM {write.target_sql} AS {write.row_sql}"
        if self.is_by_key and write.filter_takes_last_parameter:
            cursor.execute(f"{read} WHERE {write.filter}", parameters[-1:])
        else:
            cursor.execute(f"{read} LIMIT {MAX_UNCOMMITTED + 1}")
        if len(rows := cursor.fetchall()) > MAX_UNCOMMITTED:
            raise Missing(f"threads share a connection to a large table: {_USE_THE_TABLE}")
        self._seen = [*chain.from_iterable(rows)]

    def _fetch(self, cursor: Any) -> None:
        while some := cursor.fetchmany(1000):
            if self.write.returning or len(self._rows) < MAX_UNCOMMITTED:
                self._rows += some
            else:
                self.unread += len(some)
        self.unread = max(self.unread, len(self._rows) - MAX_UNCOMMITTED)


def make_way(notes: dict[object, Any]) -> None:
    """Finish our statement, which a signal handler may have cut into. It blocks a commit."""
    if fetch := notes.get(_UNFINISHED):
        with suppress(sqlite3.ProgrammingError):
            fetch()
        notes.pop(_UNFINISHED, None)
