"""Asking PostgreSQL whether our RETURNING is harmless. In a transaction, trying it is too late.

The answer is kept until the program runs SQL that may change its role or its tables. Unless the
role owns the table, someone else may revoke a privilege, so we also ask once in each transaction.
"""

import re
import weakref
from functools import partial
from typing import Any, NamedTuple

from otelhooks.boards.journal import Journal
from otelhooks.boards.models.model import OrmConnection
from otelhooks.boards.models.statement import RowReader
from otelhooks.boards.sql import Write, quoted
from otelhooks.core.interrupts import let_through
from otelhooks.patching.engine import Missing

_ANSWERS, _MAY_ASK = "postgresql.answers", "postgresql.may_ask"
_SWITCHES_ROLES = "postgresql.switches_roles"
_ABOUT_ROLES = re.compile(r"SET\s+(\w+\s+)*(ROLE|AUTHORIZATION)\b|'role'", re.IGNORECASE)
_QUESTION = """
SELECT current_setting('server_version_num')::int, c.relkind::text,
  ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0
    AND has_column_privilege(c.oid, attnum, 'SELECT')),
  ARRAY(SELECT attname::text FROM pg_index JOIN pg_attribute ON attrelid = indrelid
    WHERE indrelid = c.oid AND indisunique AND attnum = ANY(indkey)),
  ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = c.oid
    AND atttypid = 'varchar'::regtype),
  c.relkind = 'r' AND has_table_privilege(c.oid, 'SELECT')
    AND has_function_privilege(to_regproc('pg_get_multixact_members'), 'EXECUTE'),
  (c.relkind IN ('r', 'p') OR c.relkind = 'v' AND c.reloptions IS NULL)
    AND NOT EXISTS (SELECT FROM pg_rewrite WHERE ev_class = c.oid AND ev_type <> '1'),
  row_security_active(c.oid),
  row_security_active(c.oid) AND EXISTS (SELECT FROM pg_policy WHERE polrelid = c.oid
    AND (polcmd <> '*' OR polqual IS NULL
      OR pg_get_expr(polwithcheck, c.oid) <> pg_get_expr(polqual, c.oid))),
  pg_has_role(c.relowner, 'USAGE') AND current_user = session_user
    AND NOT row_security_active(c.oid)
FROM pg_class c WHERE c.oid = to_regclass({})
"""


class TableAccess(NamedTuple):
    """A table, as the current role may use it."""

    version: int
    kind: str
    readable: list[str]
    unique: list[str]
    varchars: list[str]
    shows_versions: bool
    """Whether we can read `xmin` and `xmax`, which say who made a row and who replaced it."""
    is_plain: bool
    """A rule, or a view's options, could make a RETURNING fail."""
    has_row_security: bool
    hides_written_rows: bool
    """Whether row security may let a row be written that it doesn't let be read."""
    is_owned: bool


class _Answer(NamedTuple):
    table: TableAccess
    lasts: bool
    transaction: "weakref.ref[Journal] | None"


def check(write: Write, reader: RowReader, connection: OrmConnection, may_try: bool) -> TableAccess:
    """The table that it writes. Raises `Missing` if returning its rows could change the outcome."""
    answers = connection.notes.setdefault(_ANSWERS, {})
    answer: _Answer | None = answers.get((write.target_sql, reader))
    if answer is None or not _still_holds(answer, connection, may_try):
        answer = answers[write.target_sql, reader] = _ask(write, reader, connection)
    if answer.table.hides_written_rows and not _reads_its_rows(write):
        raise Missing("row security may hide the rows that a statement writes")
    return answer.table


def forget(notes: dict[object, Any], sql: object = "") -> None:
    notes.pop(_ANSWERS, None)
    if _ABOUT_ROLES.search(str(sql)):
        notes[_SWITCHES_ROLES] = True  # Then the end of any transaction may switch it back.


def _still_holds(answer: _Answer, connection: OrmConnection, may_try: bool) -> bool:
    may_have_switched = _SWITCHES_ROLES in connection.notes or connection.may_get_unseen_sql()
    if (answer.lasts or (may_try and not answer.table.has_row_security)) and not may_have_switched:
        return True
    journal = Journal.of(connection.theirs)
    return bool(journal and answer.transaction and answer.transaction() is journal)


def _ask(write: Write, reader: RowReader, connection: OrmConnection) -> _Answer:
    needed = {write.target_sql: {column.name for column in reader.columns}}
    for hop in (hop for column in reader.columns for hop in column.hops):
        name = ".".join(map(quoted, filter(None, (connection.schema_of(hop.schema), hop.table))))
        needed.setdefault(name, set()).update((hop.key, hop.column))
    own, *related = tables = [_look_up(name, connection) for name in needed]
    for table, (name, columns) in zip(tables, needed.items(), strict=True):
        if hidden := sorted(columns - {*table.readable}):
            raise Missing(f"{name} has no column {hidden[0]!r} that this role may read")
    if not own.is_plain or any(table.hides_written_rows for table in related):
        raise Missing("a rule, a policy or a foreign server could refuse to return its rows")
    theirs, driver = connection.theirs, connection.driver
    lasts = all(table.is_owned for table in tables)
    if not driver.is_in_transaction():
        return _Answer(own, lasts, None)
    connection.will_wait()
    return _Answer(own, lasts, weakref.ref(Journal.begun_on(theirs, driver)))


def _look_up(name: str, connection: OrmConnection) -> TableAccess:
    """The catalog may be closed to this role too, so our first question has a savepoint."""
    driver = connection.driver

    def ask() -> Any:
        cursor = driver.dbapi.cursor()
        cursor.execute(_QUESTION.format("E'" + re.sub(r"['\\]", r"\\\g<0>", name) + "'"))
        return cursor.fetchone()

    needs_no_savepoint = _MAY_ASK in connection.notes and driver.is_in_transaction()
    try:
        row = ask() if needs_no_savepoint else driver.without_aborting(ask)
    except Exception as error:
        let_through(error)
        if driver.is_cut_off() or driver.is_doomed():
            raise  # The transaction is lost, and the program's statement would meet the same.
        raise Missing(f"asking for its privileges failed: {type(error).__name__}") from None
    connection.notes[_MAY_ASK] = True
    if row is None:
        raise Missing(f"there is no table {name}")
    return TableAccess(*row)


def _reads_its_rows(write: Write) -> bool:
    """Whether the policies for reading apply to the statement anyway."""
    reads = partial(re.match, rf"[\s(]*(NOT \(*)?(\S+\.)?{re.escape(write.row_sql)}\.")
    is_upsert = write.verb == "INSERT" and bool(write.sets)
    return is_upsert or bool(reads(write.filter) or reads(write.returning))
