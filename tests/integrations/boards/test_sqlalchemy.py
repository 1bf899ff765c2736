"""What is particular to SQLAlchemy's models."""

import textwrap
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).with_name("programs")

PRELUDE = """
from contextlib import suppress
import sqlalchemy as sa
from sqlalchemy import orm
from sqlalchemy_board import Base, Task, insert, new_engine
import otelhooks, truth
from watched_sqlalchemy import engine, heard, move, said, session
"""


@pytest.fixture
def check(programs, database):
    def run(source, warning=""):
        assert programs.python(PRELUDE + textwrap.dedent(source)).stderr.strip() == warning

    return run


def test_only_what_a_transaction_commits_is_announced(check):
    check((PROGRAMS / "sqlalchemy_transactions.py").read_text())


def test_each_form_of_statement_returns_what_it_did(check):
    check((PROGRAMS / "sqlalchemy_statements.py").read_text())


def test_each_kind_of_status_is_heard(check):
    check((PROGRAMS / "sqlalchemy_statuses.py").read_text())


def test_an_insert_that_returns_no_key_and_a_copy_of_the_table(check):
    check("""
        assert session.scalar(sa.insert(Task).values(status="a").returning(Task.status)) == "a"
        session.execute(sa.table("task", sa.column("status")).update().values(status="b"))
        session.commit()
        assert said() == [(1, None, "a"), (1, "a", "b")]
    """)


@pytest.mark.parametrize("database", ["postgresql", "older_postgresql"], indirect=True)
def test_an_upsert_of_a_row_that_another_writer_is_inserting(check, database):
    source = """
        import threading
        other = truth.connect()
        other.execute("BEGIN; INSERT INTO task VALUES (1, 'theirs', '')")

        def commit_once_we_wait():
            while not truth.rows("SELECT 1 FROM pg_locks WHERE NOT granted"):
                pass
            other.execute("COMMIT")

        threading.Thread(target=commit_once_we_wait).start()
        upsert = insert(Task).on_conflict_do_update(index_elements=["id"], set_={"status": "b"})
        session.execute(upsert.values([{"id": 1}, {"id": 2}]))
        session.commit()
        moves = [(1, "theirs", "b")] * (other.info.server_version >= 180_000)
        assert said() == [*moves, (2, None, "todo")]
    """
    why = "before PostgreSQL 18, a row's old status is unknown after a race, or under SERIALIZABLE"
    warning = f"otelhooks: can't tell what changed in Task: {why}"
    check(source, "" if database == "postgresql" else warning)


def test_statements_that_lean_on_other_tables(check):
    check("""
        class Bug(Task):
            __tablename__ = "bug"
            id = orm.mapped_column(sa.ForeignKey("task.id"), primary_key=True)
            verdict = sa.Column(sa.Text)

        Base.metadata.create_all(engine)
        session.execute(sa.insert(Bug), [{"verdict": "a"}, {"verdict": "b"}])
        bug, twin = Bug.__table__, Bug.__table__.alias()
        verdict = sa.select(twin.c.verdict).where(twin.c.id == bug.c.id).scalar_subquery()
        session.execute(Task.__table__.update().where(bug.c.id == Task.id).values(status=verdict))
        session.execute(sa.update(Bug), [{"id": 2, "status": "c", "verdict": "c"}])
        first = sa.select(sa.func.min(bug.c.id).label("id")).cte("first")
        session.execute(move("d").add_cte(first).where(sa.text("id IN (SELECT id FROM first)")))
        session.commit()
        assert said()[2:] == [(1, "todo", "a"), (2, "todo", "b"), (2, "b", "c"), (1, "a", "d")]
    """)


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_rows_are_locked_in_the_order_of_the_statement(check):
    check("""
        import threading
        session.add_all([Task(id=2), Task(id=1)])
        session.commit()
        session.execute(move("last in the file").where(Task.id == 1))
        session.commit()

        def both():
            with orm.Session(engine) as other, other.begin():
                other.execute(sa.update(Task), [{"id": n, "status": "b"} for n in (1, 2)])

        session.execute(move("a").where(Task.id == 1))
        (thread := threading.Thread(target=both)).start()
        while not truth.rows("SELECT 1 FROM pg_locks WHERE NOT granted"):
            pass
        session.execute(move("a").where(Task.id == 2))
        session.commit()
        thread.join()
        assert [after for *_, after in sorted(said()[3:])] == ["b", "a", "b", "a"]
    """)


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_a_translated_schema_and_a_rollback_that_sqlite_makes(check):
    check("""
        class Card(Base):
            __tablename__, __table_args__ = "card", {"schema": "tenant"}
            id = sa.Column(sa.Integer, primary_key=True)
            status = sa.Column(sa.Text)

        otelhooks.patch_kanban(Card)
        engine = engine.execution_options(schema_translate_map={"tenant": None})
        Card.__table__.create(engine)
        with engine.begin() as connection:
            connection.execute(sa.insert(Card).values(status="a"))
        with engine.begin() as connection, suppress(sa.exc.IntegrityError):
            connection.execute(sa.update(Card).values(status="undone"))
            connection.execute(sa.insert(Card).values(id=1).prefix_with("OR ROLLBACK"))
        assert said() == [(1, None, "a")]
    """)


def test_raw_sql_controls_the_transaction(check):
    check("""
        with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            for status, end in ("undone", "ROLLBACK"), ("a", "COMMIT"):
                connection.exec_driver_sql("BEGIN")
                connection.execute(sa.insert(Task).values(id=1, status=status))
                assert said() == []
                connection.exec_driver_sql(end)
            assert said() == [(1, None, "a")]
    """)


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_two_databases_are_two_boards(check):
    check("""
        boards = []
        otelhooks.add_hook("kanban_task_created", lambda event: boards.append(event.board))
        others = [sa.create_engine(url) for url in ("sqlite:///us.db", "sqlite://", "sqlite://")]
        for each in engine, *others, new_engine():
            Base.metadata.create_all(each)
            with each.begin() as connection:
                connection.execute(sa.insert(Task))
        assert boards == ["default", "us", "memory", "memory-4", "default"]
    """)


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_threads_that_share_one_connection_to_memory(check):
    check("""
        from concurrent.futures import ThreadPoolExecutor
        shared = {"poolclass": sa.StaticPool, "connect_args": {"check_same_thread": False}}
        engine = sa.create_engine("sqlite://", **shared)
        Base.metadata.create_all(engine)

        def write(statement):
            with engine.begin() as connection:
                connection.execute(statement)

        writes = [sa.insert(Task), sa.insert(Task), move("a").where(Task.id == 2), move("b")]
        list(ThreadPoolExecutor(1).map(write, writes))
        assert said()[2:] == [(2, "todo", "a"), (1, "todo", "b"), (2, "a", "b")]
    """)


def test_a_subscribers_own_commit_and_an_upsert_that_repeats_itself(check):
    check("""
        @otelhooks.add_hook("kanban_task_done")
        def follow_up(event):
            upsert = insert(Task).on_conflict_do_update(index_elements=["id"], set_={"note": "x"})
            with engine.begin() as connection:
                connection.execute(upsert, [{"id": 2}, {"id": 2}])

        session.add(task := Task())
        session.commit()
        task.status = "done"
        session.commit()
        assert said()[1:] == [(1, "todo", "done"), (2, None, "todo")]
    """)


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_a_status_behind_a_synonym_and_another_model_with_the_same_table_name(check):
    source = """
        class Run(orm.declarative_base()):
            __tablename__ = "task"
            id = sa.Column(sa.Integer, primary_key=True)
            _status = sa.Column("status", sa.Text)
            status = orm.synonym("_status")

        Run.metadata.create_all(elsewhere := sa.create_engine("sqlite://"))
        session = orm.Session(elsewhere)
        session.add(Run(status="unwatched")), session.commit()
        otelhooks.patch_kanban(Run)
        session.execute(sa.update(Run).values(status="watched")), session.commit()
        assert said() == [(1, "unwatched", "watched")]
    """
    why = "Run has a table of that name: watch it too"
    check(source, f"otelhooks: can't tell what changed in Task: {why}")


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_raw_sql_that_leaves_out_the_schema_is_counted(check):
    source = """
        class Card(Base):
            __tablename__, __table_args__ = "card", {"schema": "shop"}
            id = sa.Column(sa.Integer, primary_key=True)
            status = sa.Column(sa.Text)

        otelhooks.patch_kanban(Card)
        session.execute(sa.text("CREATE SCHEMA shop; SET search_path = shop"))
        Card.__table__.create(session.connection())
        session.execute(sa.text("INSERT INTO card VALUES (1, 'a')"))
    """
    why = "a statement names its table without the schema"
    check(source, f"otelhooks: can't tell what changed in Card: {why}")
