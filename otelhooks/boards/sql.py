"""Finding the clauses of a statement, without understanding what is inside them."""

import re
from functools import lru_cache
from typing import NamedTuple

_QUOTED = re.compile(
    r"""(?P<name>(?:"[^"]*")+|(?:`[^`]*`)+)|(?P<comment>--[^\n]*|/\*.*?\*/)"""
    r"""|\b[eE]'(?:[^'\\]|\\.|'')*+'|'[^']*'|(?<!\w)(?P<tag>\$(?:[^\W\d]\w*)?\$).*?(?P=tag)""",
    re.DOTALL,
)
_BRACKET = re.compile(r"[()\[\]]")
_NAME = re.compile(r"""(?:"[^"]*")+|(?:`[^`]*`)+|\w+""")
_KEYWORD = re.compile(
    r"(?<![\w.:$])(SET|WHERE|RETURNING|(?:DISTINCT\s+)?FROM|ON\s+CONFLICT|ORDER\s+BY|LIMIT)\b", re.I
)
_WRITE = re.compile(
    r"\s*(?P<with>WITH\b[^;]*?)??(?<!\w)(?P<verb>INSERT|REPLACE|UPDATE|DELETE)"
    r"(?:\s+OR\s+(?P<or>\w+))?(?:\s+(?:INTO|FROM))?(?:\s+ONLY)?"
    r"\s+(?P<target>(?:(?P<schema>\w+)\.)?(?P<table>\w+))"
    r"(?:\s+(?:AS\s+)?(?!(?:SET|WHERE|USING|RETURNING|VALUES|SELECT|DEFAULT|OVERRIDING|WITH|TABLE"
    r"|ORDER|LIMIT|INDEXED|NOT)\b)(?P<alias>\w+))?",
    re.I,
)
_ANY_WRITE = re.compile(
    r"\b(?:UPDATE(?:\s+OR\s+\w+)?|INTO|DELETE\s+FROM|COPY(?=[^;]*\bFROM\s+STDIN))"
    r"(?:\s+ONLY)?\s+(?:\w+\.)*\[?(\w+)",
    re.I,
)
_TRUNCATE = re.compile(r"\bTRUNCATE\b([^;]*)", re.I)
_BLOCK = re.compile(r"\s*DO\b[^$]*(\$\w*\$)(.*)\1", re.I | re.DOTALL)
_CONTROL = re.compile(
    r"\s*(COMMIT|END|ROLLBACK|ABORT|SAVEPOINT|RELEASE)\b(?!\s+PREPARED)(?:\s+(?:WORK|TRANSACTION))?"
    r"(?:\s+(TO)\b)?(?:\s+SAVEPOINT\b)?\s*(\w*)",
    re.I,
)
_FIRST_WORD = re.compile(r"(?:\s|--[^\n]*+|/\*.*?\*/)*+(\w*)", re.DOTALL)
_BY_KEY = re.compile(
    r"""\s*(?:[\w"`]+\.)*["`]?(\w+)["`]?\s*=\s*(%s|\?|%\(\w+\)s|[$:]\w+|\d+)(?:::\w+(?:\(\d+\))?)?\s*"""
)
_ASSIGNMENT = re.compile(r"([^,=]+)=([^,]*[^,\s])")
_CONTROLLING = ("BEGIN", "START", "COMMIT", "END", "SAVEPOINT", "RELEASE", "ROLLBACK", "SET")
_MAX_CACHED = 4000
"""In characters. A longer statement is seldom repeated, and would take room."""


class Assignment(NamedTuple):
    """One `column = value` of a SET, or one `(column, column) = values`."""

    columns: tuple[str, ...]
    value: slice


class Write:
    """An INSERT, UPDATE or DELETE. Names are in lower case, unless they are for use in SQL."""

    def __init__(self, sql: str, outline: str, head: re.Match[str]) -> None:
        def text(group: str) -> str:
            return sql[slice(*head.span(group))]

        self.sql = sql
        self.verb = head["verb"].upper().replace("REPLACE", "INSERT")
        self.resolution = (head["or"] or head["verb"]).upper()
        """In SQLite, what it does at a conflict, such as `REPLACE`."""
        self.schema, self.table = unquoted(text("schema")), unquoted(text("table"))
        self.has_with = bool(head["with"])
        self.target_sql, self.table_sql = text("target"), text("table")
        self.row_sql = text("alias") or self.table_sql
        self.end = len(outline.rstrip("; \t\r\n"))
        """Where it ends, before any semicolon or comment."""

        found = [k for k in _KEYWORD.finditer(outline, head.end()) if k[0][0] not in "Dd"]
        ends = [*(keyword.start() for keyword in found[1:]), self.end]
        clauses = [(k[0].upper(), slice(k.end(), end)) for k, end in zip(found, ends, strict=False)]
        last = dict(clauses)
        self.returning = sql[last["RETURNING"]] if "RETURNING" in last else ""
        self.filter = sql[last["WHERE"]] if "WHERE" in last and self.verb != "INSERT" else ""
        self.filter_at = last["WHERE"].start - len("WHERE") if self.filter else self.end
        self.sets = [_assignments(sql, outline, span) for word, span in clauses if word == "SET"]
        """Each SET. An INSERT that has one is an upsert."""
        self.columns_set = {name for each in self.sets for part in each for name in part.columns}
        self.has_listed_rows = self.verb == "INSERT" and "SELECT" not in outline.upper()
        is_plain = "FROM" not in last and not re.search(r"[%?*]", self.returning)
        by_key = _BY_KEY.fullmatch(self.filter) if is_plain else None
        self.filter_column = by_key[1].lower() if by_key else ""
        """The column, if the whole filter is `column = value`."""
        self.filter_takes_last_parameter = bool(by_key and by_key[2] in ("%s", "?"))


class Control(NamedTuple):
    """A statement that ends a transaction, or that makes or ends a savepoint."""

    verb: str
    """`COMMIT`, `ROLLBACK`, `SAVEPOINT`, `RELEASE` or `ROLLBACK TO`."""
    savepoint: str


class Parsed(NamedTuple):
    write: Write | None
    control: Control | None
    also_writes: frozenset[str]
    """Tables that it writes in another way, as from a CTE or as one of several statements."""
    may_also_control: bool
    may_change_the_session: bool
    """Whether it may set a role or alter a table, or undo that."""


def parse(sql: object) -> Parsed:
    if isinstance(sql, str):
        return _parse(sql) if len(sql) > _MAX_CACHED else _parse_cached(sql)
    # psycopg takes bytes, and objects that build SQL. We can't add to those.
    text = sql.decode(errors="replace") if isinstance(sql, bytes) else _text_of(sql)
    return _parse(f"; {text}")


def first_word(sql: str) -> str:
    """The word that follows any comments, in upper case."""
    found = _FIRST_WORD.match(sql)
    return found[1].upper() if found else ""


def controls_the_transaction(sql: str) -> bool:
    return first_word(sql) in _CONTROLLING


def only_reads(sql: str) -> bool:
    """Going by its first word. A SELECT may yet call a function that writes."""
    return first_word(sql) in ("SELECT", "SHOW", "PRAGMA")


def unquoted(name: str) -> str:
    return name.strip('"`').replace('""', '"').lower()


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _text_of(composed: object) -> str:
    return re.sub(r"SQL\(['\"]|['\"]\)|Identifier\('|Composed|[][,]", " ", repr(composed))


def _parse(sql: str) -> Parsed:
    unquoted_sql = _QUOTED.sub(_blank, sql)
    outline = _without_brackets(unquoted_sql)
    parts = outline.rstrip("; \t\r\n").split(";")
    head = _WRITE.match(outline) if len(parts) == 1 else None
    others = frozenset(
        unquoted(sql[slice(*found.span(1))])
        for found in _ANY_WRITE.finditer(unquoted_sql)
        if not (head and found.start(1) == head.start("table"))
    )
    for tables in _TRUNCATE.finditer(unquoted_sql):
        others |= frozenset(map(unquoted, _NAME.findall(sql, *tables.span(1))))
    if block := _BLOCK.match(sql):
        others |= _parse(f"; {block[2]}").also_writes
    if len(parts) > 1:
        return Parsed(None, None, others, any(map(_CONTROL.match, parts)), True)
    control = _control(sql, outline)
    begins = first_word(outline) in ("BEGIN", "START")
    is_known = head or begins or (control and control.verb != "ROLLBACK TO")
    return Parsed(head and Write(sql, outline, head), control, others, False, not is_known)


_parse_cached = lru_cache(maxsize=512)(_parse)


def _blank(found: re.Match[str]) -> str:
    """Blank out a quoted name, a comment or a string. It keeps its length, so positions hold."""
    return ("_" if found["name"] else " " if found["comment"] else "~") * len(found[0])


def _without_brackets(text: str) -> str:
    parts, depth, start = [], 0, 0
    for bracket in _BRACKET.finditer(text):
        opens = bracket[0] in "(["
        depth += 1 if opens else -1
        if depth == opens:  # It is one of the outermost.
            end = bracket.start() if opens else bracket.end()
            parts.append(text[start:end] if opens else "~" * (end - start))
            start = end
    return "".join(parts) + text[start:]


def _assignments(sql: str, outline: str, clause: slice) -> list[Assignment]:
    return [
        Assignment(tuple(map(unquoted, _NAME.findall(sql, *found.span(1)))), slice(*found.span(2)))
        for found in _ASSIGNMENT.finditer(outline, clause.start, clause.stop)
    ]


def _control(sql: str, outline: str) -> Control | None:
    if not (found := _CONTROL.match(outline)):
        return None
    verb = found[1].upper()
    verb = {"END": "COMMIT", "ABORT": "ROLLBACK"}.get(verb, verb) + (" TO" if found[2] else "")
    return Control(verb, unquoted(sql[slice(*found.span(3))].strip("'")))
