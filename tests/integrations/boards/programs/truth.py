"""The database's own word on what changed, from triggers that otelhooks knows nothing of."""

import os
import sqlite3

import otelhooks
from otelhooks.boards.models import model

URL = os.environ["DATABASE"]
IS_SQLITE = URL.startswith("sqlite")

_SQLITE = """
    PRAGMA journal_mode = wal;
    CREATE TABLE task (id INTEGER PRIMARY KEY AUTOINCREMENT, status TEXT, note TEXT);
    CREATE TABLE audit (at INTEGER PRIMARY KEY, task, before, after);
    CREATE TRIGGER made AFTER INSERT ON task
        BEGIN INSERT INTO audit VALUES (NULL, NEW.id, NULL, NEW.status); END;
    CREATE TRIGGER moved AFTER UPDATE ON task WHEN OLD.status != NEW.status
        BEGIN INSERT INTO audit VALUES (NULL, NEW.id, OLD.status, NEW.status); END;
    CREATE TRIGGER gone AFTER DELETE ON task
        BEGIN INSERT INTO audit VALUES (NULL, OLD.id, OLD.status, NULL); END;
"""
_POSTGRESQL = """
    CREATE TABLE task (id serial PRIMARY KEY, status text, note text);
    CREATE TABLE audit (at serial, task int, before text, after text);
    CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER AS $$ BEGIN
        INSERT INTO audit (task, before, after)
        SELECT coalesce(NEW.id, OLD.id), OLD.status, NEW.status
        WHERE OLD.status IS DISTINCT FROM NEW.status;
        RETURN NULL;
    END $$;
    CREATE TRIGGER audit AFTER INSERT OR UPDATE OR DELETE ON task
        FOR EACH ROW EXECUTE FUNCTION audit();
"""


def connect():
    if IS_SQLITE:
        return sqlite3.Connection(URL.removeprefix("sqlite:///"))  # Not tapped, as `connect` is.
    import psycopg

    return psycopg.connect(URL, autocommit=True)


def create_table():
    connection = connect()
    connection.executescript(_SQLITE) if IS_SQLITE else connection.execute(_POSTGRESQL)
    connection.close()


def rows(sql):
    connection = connect()
    found = connection.execute(sql).fetchall()
    connection.close()
    return found


def changes():
    return rows("SELECT task, before, after FROM audit ORDER BY at")


def listen():
    """A list that fills with each change as (task, before, after), and one with their times."""
    heard, times = [], []

    def hear(event):
        heard.append((event.task_id, event.from_status, event.to_status))
        times.append(event.timestamp)

    for kind in ("created", "moved", "deleted"):
        otelhooks.add_hook(f"kanban_task_{kind}", hear)
    return heard, times


def count_drops():
    """A list that fills with the size of each loss that a model reports."""
    dropped, count = [], model.count_drop
    model.count_drop = lambda reason, size: (dropped.append(size), count(reason, size))
    return dropped
