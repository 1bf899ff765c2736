"""Stores on real drivers and ORMs, and models that only look like stores."""

import textwrap
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).with_name("programs")

on_sqlite = pytest.mark.parametrize("database", ["sqlite"], indirect=True)
on_postgresql = pytest.mark.parametrize("database", ["postgresql"], indirect=True)

PRELUDE = """
import asyncio, os, otelhooks
from otelhooks import patch_kanban
URL, heard = os.environ["DATABASE"], []
otelhooks.add_hook("kanban_task_moved", lambda event: heard.append(event.to_status))
"""
TABLE = """
import psycopg
GET, MOVE = "SELECT status FROM tasks WHERE id = %s", "UPDATE tasks SET status = %s WHERE id = %s"
FORBIDDEN = "SELECT status FROM secrets"
with psycopg.connect(URL) as setup:
    setup.execute("CREATE TABLE tasks (id int PRIMARY KEY, status text)")
    setup.execute("INSERT INTO tasks VALUES (1, 'todo')")

def stored():
    with psycopg.connect(URL) as other:
        return other.execute(GET, [1]).fetchone()[0]
"""
PEEWEE = """
import peewee
from playhouse.db_url import connect
db = peewee.PostgresqlDatabase(URL) if "postgresql" in URL else connect(URL)

class Task(peewee.Model):
    status = peewee.TextField()
    class Meta:
        database = db

db.create_tables([Task])
Task.create(status="todo")
"""
TORTOISE = """
from tortoise import Model, Tortoise, fields, transactions

class Task(Model):
    status = fields.TextField()

async def with_a_task(main):
    url = URL.replace("postgresql", "asyncpg").replace("sqlite:///", "sqlite://")
    await Tortoise.init(db_url=url, modules={"models": [__name__]})
    try:
        await Tortoise.generate_schemas()
        await Task.create(status="todo")
        await main()
    finally:
        await Tortoise.close_connections()
"""
UNCOMMITTED = "its connection has uncommitted writes"


@pytest.fixture
def warned(programs, database):
    """Runs a program, and gives its only warning, if any."""

    def run(*parts):
        stderr = programs.python(PRELUDE + "".join(map(textwrap.dedent, parts))).stderr
        assert stderr.count("\n") <= 1, stderr
        return stderr

    return run


@on_sqlite
@pytest.mark.parametrize(("orm", "model"), [("peewee", PEEWEE), ("tortoise", TORTOISE)])
def test_a_model_of_an_unknown_orm_is_refused_by_name_and_left_alone(warned, orm, model):
    source = """
        before = [dict(vars(cls)) for cls in Task.__mro__]
        assert patch_kanban(Task).status == patch_kanban(Task, get="get").status == "missing"
        assert before == [dict(vars(cls)) for cls in Task.__mro__]
    """
    assert f"it is a model of {orm}" in warned(model, source)


@on_sqlite
def test_doctor_and_the_summary_give_the_same_refusal(programs, database):
    programs.write(PRELUDE + PEEWEE, "shop.py")
    programs.write('kanban = ["shop:Task"]', "otelhooks.toml")
    reason = "it is a model of peewee, whose writes we can't hear. On SQLite, name its table"
    assert f"missing  {reason}" in programs.otelhooks("doctor", status=1).stdout
    summary = programs.run("import shop").stderr
    assert f"never applied: {reason}" in summary
    assert summary.count("The rule for") == 1


def test_a_store_over_peewee_announces_only_what_is_committed(warned):
    source = """
        class Board:
            def get_task(self, task_id):
                return Task.get_by_id(task_id)
            def move_task(self, task_id, status):
                Task.update(status=status).where(Task.id == task_id).execute()

        patch_kanban(Board)
        with db.atomic() as transaction:
            Board().move_task(1, "lost")
            transaction.rollback()
        Board().move_task(1, "doing")
        assert heard == ["doing"]
    """
    assert UNCOMMITTED in warned(PEEWEE, source)


def test_a_store_over_tortoise_announces_only_what_is_committed(warned):
    source = """
        class Board:
            async def get_task(self, task_id):
                return await Task.get(id=task_id)
            async def move_task(self, task_id, status):
                await Task.filter(id=task_id).update(status=status)

        async def main():
            async with transactions.in_transaction() as transaction:
                await Board().move_task(1, "lost")
                await transaction.rollback()
            await Board().move_task(1, "doing")
            await otelhooks.drain()

        patch_kanban(Board)
        asyncio.run(with_a_task(main))
        assert heard == ["doing"]
    """
    assert UNCOMMITTED in warned(TORTOISE, source)


@on_sqlite
def test_a_driver_whose_transactions_we_cannot_see_is_named(warned):
    source = """
        class Connection:
            __module__, status = "otherdb", "todo"
            cursor = commit = rollback = print

        class Board:
            db = Connection()
            def get_task(self, task_id):
                return self.db.status
            def move_task(self, task_id, status):
                self.db.status = status

        patch_kanban(Board)
        Board().move_task(1, "doing")
    """
    assert "can't see the transactions of otherdb" in warned(source)


PSYCOPG = """
class Board:
    db = psycopg.connect(URL)
    def get_task(self, task_id):
        return self.db.execute(GET, [task_id]).fetchone()[0]
    def move_task(self, task_id, status):
        self.db.execute(MOVE, [status, task_id])
    def update_task(self, task_id, status):
        with self.db.transaction():
            self.move_task(task_id, status)
    def advance_task(self, task_id, status):
        self.move_task(task_id, status)
        self.db.commit()
        return self.get_task(task_id)

patch_kanban(Board)
board = Board()
"""


@on_postgresql
def test_what_a_store_commits_on_psycopg_is_committed_and_announced(warned):
    source = """
        board.update_task(1, "doing")
        assert (stored(), board.db.info.transaction_status) == ("doing", 0)
        board.advance_task(1, "review")
        board.advance_task(1, "shipped")
        assert heard == ["doing", "review", "shipped"]
    """
    assert warned(TABLE, PSYCOPG, source) == ""


@on_postgresql
def test_what_its_caller_may_roll_back_is_not_announced(warned):
    source = """
        board.move_task(1, "lost")
        board.db.rollback()
        assert (stored(), heard) == ("todo", [])
    """
    assert UNCOMMITTED in warned(TABLE, PSYCOPG, source)


ORMS = {
    "SQLAlchemy": (PROGRAMS / "sqlalchemy_two_models.py").read_text(),
    "Django": """
        from django_board import Task, connection, create, models
        from django.db.transaction import atomic as transaction, atomic as savepoint

        class Card(models.Model):
            status = models.TextField(default="todo")
            class Meta:
                app_label = "shop"

        create(Task, Card)
        Task.objects.create(), Card.objects.create()
        run, get = lambda sql: connection.cursor().execute(sql), lambda model: model.objects.get()
        move = lambda model, status: model.objects.update(status=status)
    """,
}
OVER_AN_ORM = """
from contextlib import suppress

class Board:
    def get_task(self, task_id):
        return get(Task)
    def move_task(self, task_id, status):
        move(Task, status)

patch_kanban(Board)
board = Board()
"""


@pytest.mark.parametrize("orm", ORMS)
def test_a_store_and_a_model_wait_for_one_commit_and_keep_their_order(warned, orm):
    source = """
        patch_kanban(Card)
        with transaction():
            board.move_task(1, "first")
            move(Card, "second")
            with suppress(KeyError), savepoint():
                board.move_task(1, "lost")
                move(Card, "lost")
                raise KeyError
            board.move_task(1, "third")
            assert heard == []
        assert heard == ["first", "second", "third"]
    """
    assert warned(ORMS[orm], OVER_AN_ORM, source) == ""


@pytest.mark.parametrize("orm", ORMS)
def test_raw_sql_may_end_a_stores_transaction(warned, orm):
    source = """
        with transaction():
            board.move_task(1, "lost")
            run("ROLLBACK")
        with transaction():
            board.move_task(1, "doing")
            run("SAVEPOINT mine")
            board.move_task(1, "lost")
            run("ROLLBACK TO mine")
            assert heard == []
            run("COMMIT")
            assert heard == ["doing"]
        assert (heard, get(Task).status) == (["doing"], "doing")
    """
    assert warned(ORMS[orm], OVER_AN_ORM, source) == ""


@on_postgresql
@pytest.mark.parametrize("orm", ORMS)
def test_the_commit_of_an_aborted_transaction_announces_nothing(warned, orm):
    source = """
        with transaction():
            board.move_task(1, "lost")
            with suppress(Exception):
                run("SELECT 1 / 0")
        assert (heard, get(Task).status) == ([], "todo")
    """
    assert warned(ORMS[orm], OVER_AN_ORM, source) == ""


@on_postgresql
@pytest.mark.parametrize("orm", ORMS)
def test_a_store_may_still_set_its_transactions_isolation(warned, orm):
    source = """
        class Strict(Board):
            def update_task(self, task_id, status):
                with transaction():
                    run("SET TRANSACTION ISOLATION LEVEL SERIALIZABLE")
                    move(Task, status)

        patch_kanban(Strict)
        Strict().update_task(1, "doing")
        assert heard == ["doing"]
    """
    assert warned(ORMS[orm], OVER_AN_ORM, source) == ""


FAILING_GETTERS = {
    "psycopg2": """
        import psycopg2
        db = psycopg2.connect(URL)
        run, transaction = lambda sql: db.cursor().execute(sql), lambda: db
    """,
    "psycopg": """
        db = psycopg.connect(URL)
        run, transaction = db.execute, db.transaction
    """,
    "SQLAlchemy": """
        import sqlalchemy as sa, sqlalchemy.orm
        db = sa.orm.Session(sa.create_engine(URL.replace("sql:", "sql+psycopg:")))
        run, transaction = lambda sql: db.execute(sa.text(sql)), db.begin
    """,
    "Django": """
        from django_board import Task
        from django.db import connection, transaction
        run, transaction = lambda sql: connection.cursor().execute(sql), transaction.atomic
    """,
}


@on_postgresql
@pytest.mark.parametrize("library", FAILING_GETTERS)
def test_a_getter_that_fails_does_not_abort_the_transaction(warned, library):
    source = """
        class Board:
            def get_task(self, task_id):
                return run(FORBIDDEN), db
            def move_task(self, task_id, status):
                run(MOVE % (repr(status), task_id))

        patch_kanban(Board)
        for status, has_begun in ("doing", False), ("review", True):
            with transaction():
                if has_begun:
                    run("SELECT 1")
                Board().move_task(1, status)
            assert (stored(), heard) == (status, [])
    """
    assert "reading a task raised" in warned(TABLE, FAILING_GETTERS[library], source)


ASYNC = {
    "asyncpg": """
        import asyncpg
        connect, begin = lambda: asyncpg.connect(URL), lambda db: db.transaction()
        async def run(db, sql):
            return await db.fetchval(sql)
    """,
    "psycopg": """
        connect, begin = lambda: psycopg.AsyncConnection.connect(URL), lambda db: db.transaction()
        async def run(db, sql):
            return (await (await db.execute(sql)).fetchone())[0]
    """,
    "SQLAlchemy": """
        import sqlalchemy as sa
        from sqlalchemy.ext.asyncio import create_async_engine
        engine = create_async_engine(URL.replace("sql:", "sql+asyncpg:"), poolclass=sa.NullPool)
        connect, begin = engine.connect, lambda db: db.begin()
        async def run(db, sql):
            return await db.scalar(sa.text(sql))
    """,
}


@on_postgresql
@pytest.mark.parametrize("library", ASYNC)
def test_an_async_getter_that_fails_aborts_no_transaction(warned, library):
    source = """
        class Board:
            query = GET % 1
            async def get_task(self, db, task_id):
                return await run(db, self.query)
            async def move_task(self, db, task_id, status):
                await run(db, MOVE % (repr(status), task_id) + " RETURNING 1")
            async def update_task(self, db, task_id, status):
                async with begin(db):
                    await self.move_task(db, task_id, status)

        async def main():
            board, db = Board(), await connect()
            await board.update_task(db, 1, "doing")
            board.query = FORBIDDEN
            async with begin(db):
                await run(db, "SELECT 1")
                await board.move_task(db, 1, "review")
            await db.close()
            await otelhooks.drain()

        patch_kanban(Board)
        asyncio.run(main())
        assert (stored(), heard) == ("review", ["doing"])
    """
    assert "reading a task raised" in warned(TABLE, ASYNC[library], source)


POOLS = {
    "psycopg": """
        from psycopg_pool import ConnectionPool

        class Board:
            def get_task(self, task_id):
                with pool.connection() as db:
                    return db.execute(GET, [task_id]).fetchone()[0]
            def move_task(self, task_id, db):
                db.execute(MOVE, ["doing", task_id])

        patch_kanban(Board)
        with ConnectionPool(URL, min_size=1, timeout=600) as pool, pool.connection() as last:
            Board().move_task(1, last)
    """,
    "asyncpg": """
        import asyncpg

        class Board:
            async def get_task(self, task_id):
                return await self.pool.fetchval(GET % task_id)
            async def move_task(self, task_id, db):
                await db.execute(MOVE % ("'doing'", task_id))

        async def main():
            async with asyncpg.create_pool(URL, min_size=1, max_size=1) as Board.pool:
                async with Board.pool.acquire() as last:
                    await Board().move_task(1, last)

        patch_kanban(Board)
        asyncio.run(main())
    """,
}


@on_postgresql
@pytest.mark.parametrize("library", POOLS)
def test_a_caller_that_holds_a_pools_last_connection_does_not_hang(warned, library):
    warning = warned(TABLE, POOLS[library], "\nassert stored() == 'doing'")
    assert "waits for a pool's connection" in warning


@on_postgresql
def test_a_django_store_may_set_up_its_callers_transaction(warned):
    source = """
        from django_board import Task, connection, create, transaction

        class Board:
            def get_task(self, task_id):
                return Task.objects.get(id=task_id)
            def move_task(self, task_id, status):
                connection.cursor().execute("SET TRANSACTION ISOLATION LEVEL SERIALIZABLE")
                Task.objects.update(status=status)

        create(Task), Task.objects.create(), patch_kanban(Board)
        for status in "undone", "doing":
            with transaction.atomic():
                Board().move_task(1, status)
                transaction.set_rollback(status == "undone")
        assert heard == ["doing"] == [Task.objects.get().status]
    """
    assert not warned(source)


@on_postgresql
def test_a_sqlalchemy_store_may_set_its_isolation_and_its_getters_flush_stays_uncommitted(
    programs, database
):
    assert programs.python((PROGRAMS / "sqlalchemy_store.py").read_text()).stderr == ""
