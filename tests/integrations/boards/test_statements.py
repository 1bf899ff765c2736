"""What we add to a model's statement never changes its outcome, whatever the SQL and the role."""

import textwrap

import pytest

from tests.support.boards import DJANGO

on_sqlite = pytest.mark.parametrize("database", ["sqlite"], indirect=True)
on_postgresql = pytest.mark.parametrize(
    "database", ["postgresql", "older_postgresql"], indirect=True
)


@pytest.fixture
def warned(programs, database):
    return lambda source: programs.python(DJANGO + textwrap.dedent(source)).stderr


def test_raw_sql_is_heard_and_may_control_the_transaction(warned):
    assert not warned("""
        Task.objects.create()
        raw("BEGIN"), Task.objects.update(status="undone"), raw("ROLLBACK")
        raw("begin")
        assert raw("update task as t set note = 'where', status = 'a' where t.id = 1; -- set") == 1
        raw("SAVEPOINT mine"), raw("DELETE FROM task"), raw("ROLLBACK TO mine")
        assert said() == [(1, None, "todo")]
        raw("COMMIT")
        assert said() == [(1, "todo", "a")]

        with connection.cursor() as cursor:
            cursor.execute("UPDATE task SET status = %s RETURNING note, id", ["b"])
            assert [column[0] for column in cursor.description] == ["note", "id"]
            assert (cursor.fetchall(), cursor.rowcount) == ([("where", 1)], 1)
            cursor.executemany("UPDATE task SET status = %s WHERE id = 1", [["c"], ["d"]])
            assert (cursor.description, cursor.rowcount) == (None, 2)
            assert cursor.execute("SELECT 7") and cursor.fetchall() == [(7,)]
        assert [after for *_, after in said()] == ["b", "c", "d"]
    """)


def test_an_ending_that_only_the_driver_saw_is_counted(warned):
    source = """
        raw("BEGIN"), Task.objects.create()
        connection.connection.rollback()
        Task.objects.create(id=5)
        assert (said(), dropped) == ([(5, None, "todo")], [])
    """
    assert "we couldn't tell if they were committed" in warned(source)


def test_a_column_that_is_yet_to_be_migrated(warned):
    source = """
        text = models.TextField
        Ahead = model("Ahead", meta={"db_table": "card"}, status=text(), title=text())
        otelhooks.patch_kanban(Ahead)
        raw("CREATE TABLE card AS SELECT 1 AS id, 'todo' AS status")
        with transaction.atomic():
            Task.objects.create()
            assert Ahead.objects.update(status="a") == 1
        assert (truth.rows("SELECT status FROM card"), dropped) == ([("a",)], [1])
        raw("ALTER TABLE card ADD title text")
        assert Ahead.objects.filter(pk=1).update(status="b") == 1
        assert said() == [(1, None, "todo"), (1, "a", "b")]
    """
    assert "can't tell what changed in Ahead" in warned(source)


@on_postgresql
def test_a_save_is_one_statement_by_the_servers_own_log(warned):
    assert not warned("""
        task = Task.objects.create()
        logged = []
        connection.connection.add_notice_handler(lambda note: logged.append(note.message_primary))
        connection.connection.execute("SET log_statement = 'all'; SET client_min_messages = log")
        task.status = "a"
        task.save()
        assert len(logged) == 1 and "UPDATE" in logged[0], logged
        assert said()[1:] == [(1, "todo", "a")]
    """)


@on_postgresql
def test_a_role_that_may_delete_but_not_update_and_then_may_not_read(warned):
    source = """
        Task.objects.bulk_create(Task() for _ in range(4))
        raw("GRANT SELECT, DELETE ON task TO pg_monitor"), raw("SET ROLE pg_monitor"), said()
        delete = lambda key: raw(f"DELETE FROM task WHERE id = {key}")
        assert (delete(1), said()) == (1, [(1, "todo", None)])

        truth.connect().execute(
            "REVOKE SELECT ON task FROM pg_monitor; GRANT SELECT (id) ON task TO pg_monitor"
        )
        with transaction.atomic():
            Task.objects.values("id").first()
            assert delete(2) == 1
        assert (delete(3), said(), dropped) == (1, [], [1, 1])
    """
    assert "has no column 'status' that this role may read" in warned(source)


@on_postgresql
def test_a_privilege_that_is_revoked_between_two_statements(warned):
    source = """
        Task.objects.bulk_create([Task(), Task()])
        raw("GRANT SELECT, DELETE ON task TO pg_monitor")
        connection.close()
        connection.settings_dict["OPTIONS"]["options"] = "-c role=pg_monitor"
        assert raw("DELETE FROM task WHERE id = 1") == 1
        truth.connect().execute(
            "REVOKE SELECT ON task FROM pg_monitor; GRANT SELECT (id) ON task TO pg_monitor"
        )
        assert raw("DELETE FROM task WHERE id = 2") == 1
        assert (said()[2:], dropped) == ([(1, "todo", None)], [1])
    """
    assert "the database refused to return its rows" in warned(source)


@on_postgresql
def test_row_security_that_lets_more_be_written_than_read(warned):
    source = """
        Task.objects.bulk_create([Task(), Task(), Task()])
        raw('''
            ALTER TABLE task ENABLE ROW LEVEL SECURITY;
            CREATE POLICY r ON task FOR SELECT USING (id = 1);
            CREATE POLICY d ON task FOR DELETE USING (true);
            GRANT ALL ON task TO pg_monitor;
            SET ROLE pg_monitor
        ''')
        assert Task.objects.filter(status="todo").delete()[0] == 1
        assert raw("DELETE FROM task") == 2
        assert (said()[3:], dropped) == ([(1, "todo", None)], [2])
    """
    assert "row security may hide the rows" in warned(source)


@on_postgresql
def test_an_upsert_locks_its_rows_in_its_own_order(warned):
    warned("""
        import threading
        how = {"update_conflicts": True, "unique_fields": ["id"], "update_fields": ["status"]}
        def upsert(status, *keys):
            Task.objects.bulk_create([Task(id=key, status=status) for key in keys], **how)

        upsert("new", 2)
        with transaction.atomic():
            upsert("a", 1)
            (thread := threading.Thread(target=upsert, args=("b", 1, 2))).start()
            while not truth.rows("SELECT 1 FROM pg_locks WHERE NOT granted"):
                pass
            upsert("a", 2)
        thread.join()
        assert truth.rows("SELECT status FROM task") == [("b",), ("b",)]
        assert len(said()) + sum(dropped) == 5
    """)


@on_postgresql
def test_a_write_that_we_cannot_follow_is_counted(warned):
    source = """
        Task.objects.create()
        raw("WITH moved AS (UPDATE task SET status = 'a' RETURNING id) SELECT * FROM moved")
        raw("SELECT 1; UPDATE task SET status = 'b'")
        raw("TRUNCATE task")
        assert (said()[1:], dropped) == ([], [1, 1, 1])
    """
    assert "in a way that we can't follow" in warned(source)


@on_sqlite
def test_what_sqlite_does_not_return_is_counted(warned):
    source = """
        Task.objects.create()
        raw("INSERT OR REPLACE INTO task VALUES (1, 'a', '')")
        Task.objects.update(id=2)
        assert (said()[1:], dropped) == ([], [1, 1])
    """
    assert warned(source).count("name the table, with --kanban-table") == 2


def test_a_statement_of_more_rows_than_we_keep_has_its_true_count(programs, database, receiver):
    source = """
        from otelhooks.boards.models import postgresql, sqlite
        Task.objects.bulk_create(Task() for _ in range(5))
        postgresql.MAX_UNCOMMITTED = sqlite.MAX_UNCOMMITTED = 3
        assert Task.objects.update(status="a") == 5
        assert [change[1:] for change in said()[5:]] == [("todo", "a")] * 3
    """
    programs.run(DJANGO + textwrap.dedent(source), env=receiver.env)
    assert receiver.dropped() == {("delivery", "too_many"): 2}


@on_sqlite
def test_two_databases_are_two_boards(warned):
    assert not warned("""
        from django.db import connections
        connections.settings["us"] = {**connection.settings_dict, "NAME": "us.db"}
        with connections["us"].schema_editor() as editor:
            editor.create_model(Task)
        boards = []
        otelhooks.add_hook("kanban_task_created", lambda event: boards.append(event.board))
        Task.objects.using("us").create(), Task.objects.create()
        assert boards == ["us", "default"]
    """)


@on_sqlite
def test_another_kind_of_database_is_refused_and_the_summary_says_why(programs, database):
    source = """
        connection.vendor = "mysql"
        raw("INSERT INTO task VALUES (1, 'todo', '')")
        assert (said(), dropped) == ([], [1])
    """
    stderr = programs.run(DJANGO + textwrap.dedent(source)).stderr
    assert "heard nothing: its database is mysql, and we watch only SQLite and" in stderr
    assert "no commit changed" not in stderr


@on_postgresql
def test_a_prepared_update_outlives_the_widening_of_a_column(warned):
    assert not warned("""
        Task.objects.create()
        connection.close()
        connection.settings_dict["OPTIONS"] |= {"server_side_binding": True, "prepare_threshold": 0}
        for status in "ab":
            with transaction.atomic():
                Task.objects.exists(), Task.objects.update(status=status)
            truth.connect().execute("ALTER TABLE task ALTER status TYPE varchar(99)")
        assert [after for *_, after in said()] == ["todo", "a", "b"]
    """)


@on_postgresql
def test_serializable_upserts_of_different_keys_both_commit(warned):
    assert not warned("""
        from django.db import connections
        def upsert(db, key):
            values = f"VALUES ({key}, 'a', '') ON CONFLICT (id) DO UPDATE SET status = 'b'"
            db.cursor().execute(f"INSERT INTO task {values}")

        one, other = connection, connections.create_connection("default")
        for db in one, other:
            db.cursor().execute("BEGIN ISOLATION LEVEL SERIALIZABLE")
        upsert(one, 1), upsert(other, 2), upsert(one, 3)
        for db in one, other:
            db.cursor().execute("COMMIT")
        assert said() == [(key, None, "a") for key in (1, 3, 2)]
    """)


def test_a_filter_that_compares_the_key_with_another_column(warned):
    assert not warned("""
        Task.objects.bulk_create([Task(), Task()])
        raw("ALTER TABLE task ADD twin integer"), raw("UPDATE task SET twin = id")
        raw("UPDATE task SET status = 'a' WHERE id = twin")
        assert said()[2:] == [(1, "todo", "a"), (2, "todo", "a")]
    """)


def test_a_cursor_keeps_its_own_kind_of_row(warned):
    source = """
        from psycopg.rows import dict_row
        Task.objects.create()
        with connection.cursor() as cursor:
            of_sqlite = lambda cursor, row: {cursor.description[0][0]: row[0]}
            cursor.cursor.row_factory = of_sqlite if truth.IS_SQLITE else dict_row
            cursor.execute("UPDATE task SET status = 'a' RETURNING id")
            assert (cursor.fetchall(), dropped) == ([{"id": 1}], [1])
    """
    assert "its cursor has a row factory" in warned(source)


@on_postgresql
def test_what_the_drivers_own_blocks_may_undo_is_not_announced(warned):
    source = """
        import psycopg
        with transaction.atomic():
            Task.objects.create()
            with connection.connection.transaction():
                Task.objects.update(status="undone")
                raise psycopg.Rollback
        with suppress(psycopg.Error, DatabaseError), connection.connection.pipeline():
            connection.cursor().execute("UPDATE task SET status = 'undone'")
            connection.cursor().execute("SELECT nonsense")
        assert (said(), dropped) == ([(1, None, Task.objects.get().status)], [1, 1])
    """
    assert "the driver controls the transaction" in warned(source)


@on_sqlite
def test_an_insert_that_may_make_no_new_task_is_counted(warned):
    source = """
        for name in "card", "shown":
            otelhooks.patch_kanban(model(name, meta={"db_table": name}, status=models.TextField()))
        raw("CREATE TABLE card (id INTEGER PRIMARY KEY ON CONFLICT REPLACE, status)")
        raw("CREATE VIEW shown AS SELECT * FROM card")
        raw("CREATE TRIGGER t INSTEAD OF INSERT ON shown BEGIN SELECT 1; END")
        raw("INSERT INTO card VALUES (1, 'a')"), raw("INSERT INTO shown VALUES (2, 'a')")
        assert (said(), dropped) == ([], [1, 1])
    """
    warnings = warned(source)
    assert "its table replaces rows" in warnings and "it is a view" in warnings


@on_sqlite
def test_a_row_whose_text_is_not_utf8_can_still_be_written(warned):
    source = """
        raw("INSERT INTO task VALUES (1, CAST(x'ff' AS TEXT), ''), (2, CAST(x'ff' AS TEXT), '')")
        assert (raw("DELETE FROM task WHERE id = 1"), Task.objects.update(status="a")) == (1, 1)
        broken = "\\N{REPLACEMENT CHARACTER}"
        assert (said(), dropped) == ([(1, None, broken), (2, None, broken), (1, broken, None)], [1])
        assert connection.connection.text_factory is str
    """
    assert "the database refused to return its rows" in warned(source)
