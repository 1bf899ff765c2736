"""The database's own word on how many statements it has run, BEGIN and COMMIT aside."""

import json
import os
import re
from contextlib import contextmanager

URL = os.environ.get("DATABASE")
"""PostgreSQL's, or None for SQLite."""
LOGGED = {"options": "-c log_statement=all -c TimeZone=UTC"}
"""In another time zone, Django would set up each connection with a statement of its own."""

traced = []
"""Give its `append` to each SQLite connection, as the trace callback."""
_counts = {}


def _statements():
    if URL is None:
        return list(traced)
    import psycopg

    with psycopg.connect(URL) as reader:
        query = "SELECT pg_read_file(current_setting('data_directory') || '/../log')"
        (log,) = reader.execute(query).fetchone()
    return re.findall(r"LOG:  (?:statement|execute \S+): (.*)", log)


@contextmanager
def logging(name):
    before = len(_statements())
    yield
    ran = _statements()[before:]
    _counts[name] = sum(not re.fullmatch(r"(BEGIN|COMMIT|ROLLBACK);?", s.strip()) for s in ran)


def print_counts():
    print(json.dumps(_counts))
