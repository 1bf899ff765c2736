"""What is particular to SQLAlchemy's models."""

import textwrap

import pytest

PRELUDE = """
from contextlib import suppress
import sqlalchemy as sa
from sqlalchemy import orm
from sqlalchemy_board import Base, Task, insert, new_engine
import otelhooks, truth

def said():
    found, heard[:] = heard[:], []
    return found

engine = new_engine()
Base.metadata.create_all(engine)
otelhooks.patch_kanban(Task)
heard, _ = truth.listen()
session = orm.Session(engine)
move = lambda status: sa.update(Task).values(status=status)
"""


@pytest.fixture
def check(programs, database):
    def run(source, warning=""):
        assert programs.python(PRELUDE + textwrap.dedent(source)).stderr.strip() == warning

    return run


def test_transactions(check):
    check("""
        engine = new_engine(pool_size=1, max_overflow=0, pool_timeout=0)
        session = orm.Session(engine)
        look = otelhooks.add_hook("kanban_task_created", lambda event: engine.connect().close())
        session.add(Task())
        session.commit()
        assert said() == [(1, None, "todo")]

        session.execute(move("closed on"))
        session.close()
        with engine.begin() as connection:
            connection.execute(move("a"))
            assert said() == []
        assert said() == [(1, "todo", "a")]

        # After a swallowed error, PostgreSQL turns the commit into a rollback.
        with engine.begin() as connection:
            connection.execute(move("b"))
            with suppress(sa.exc.DBAPIError):
                connection.execute(sa.text("SELECT nonsense"))
        assert said() == [(1, "a", "b")] * truth.IS_SQLITE

        with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            assert connection.scalars(move("c").returning(Task.id)).all() == [1]
            assert [after for *_, after in said()] == ["c"]
    """)


def test_each_form_of_statement_returns_what_it_did(check):
    check("""
        table = Task.__table__
        with engine.begin() as connection:
            run = connection.execute
            assert run(table.insert().values(status="a")).inserted_primary_key == (1,)
            assert run(table.insert(), [{"status": "a"}, {"status": "a"}]).rowcount == 2
            run(table.insert().values([{"status": "a"}, {"status": "a"}]))
            run(table.insert().from_select(["status"], sa.select(sa.literal("a"))))
            assert run(table.insert().values(status="a").returning(table.c.id)).all() == [(7,)]
            assert run(insert(table).values(id=1).on_conflict_do_nothing()).rowcount in (0, -1)
        assert said() == [(n, None, "a") for n in range(1, 8)]

        session.bulk_save_objects([Task(status="a")])
        session.execute(sa.update(Task), [{"id": 1, "status": "b"}, {"id": 2, "status": "b"}])
        session.query(Task).filter_by(id=3, status="a").update({"status": "b"})
        cached = sa.lambda_stmt(lambda: sa.update(Task).where(Task.id == 4).values(status="b"))
        session.execute(cached)
        by_name = table.update().where(table.c.id > sa.bindparam("least")).values(status="b")
        session.execute(by_name, {"least": 7})
        claim = move("b").where(Task.id == 5).returning(Task)
        assert session.scalars(sa.select(Task).from_statement(claim)).one().id == 5
        mine = orm.with_loader_criteria(Task, Task.id == 6)
        assert session.execute(move("b").options(mine)).rowcount == 1
        session.commit()
        assert said() == [(8, None, "a"), *((n, "a", "b") for n in (1, 2, 3, 4, 8, 5, 6))]
    """)


def test_kinds_of_status(check):
    check("""
        import enum, uuid
        Stage = enum.Enum("Stage", "TODO DONE")

        class Card(Base):
            __tablename__ = "card"
            id: orm.Mapped[uuid.UUID] = orm.mapped_column(primary_key=True, default=uuid.uuid4)
            lane_id = sa.Column(sa.ForeignKey("lane.id"))
            lane = orm.relationship("Lane")
            phase: orm.Mapped[Stage] = orm.mapped_column("in_sql", default=Stage.TODO)
            data = sa.Column(sa.JSON, default={"step": "one"})

        for field in "lane.name", "", "phase", "data.step":
            otelhooks.patch_kanban(Card, status_field=field)

        class Lane(Base):
            __tablename__ = "lane"
            id = sa.Column(sa.Integer, primary_key=True)
            name = sa.Column(sa.Text)

        Base.metadata.create_all(engine)
        session.add(card := Card(lane=Lane(name="left")))
        session.commit()
        assert said() == [(card.id, None, status) for status in ("left", "1", "todo", "one")]
        card.lane, card.phase, card.data = Lane(name="right"), Stage.DONE, {"step": "two"}
        session.commit()
        assert [after for *_, after in said()] == ["right", "2", "done", "two"]
    """)


def test_what_cannot_be_told_is_said(check):
    source = """
        assert session.scalar(sa.insert(Task).values(status="a").returning(Task.status)) == "a"
        session.commit()
        assert said() == []
    """
    why = "an INSERT neither gives nor returns its primary key"
    check(source, f"otelhooks: can't tell what changed in Task: {why}")


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_an_upsert_that_lost_a_race_does_not_claim_to_have_made_the_row(check):
    source = """
        @sa.event.listens_for(engine, "before_cursor_execute")
        def get_in_first(connection, cursor, sql, *_):
            if sql.startswith("INSERT"):
                truth.rows("INSERT INTO task VALUES (1, 'theirs', '') RETURNING id")

        upsert = insert(Task).on_conflict_do_update(index_elements=["id"], set_={"status": "b"})
        session.execute(upsert.values([{"id": 1}, {"id": 2}]))
        session.commit()
        assert said() == [(2, None, "todo")]
    """
    why = "an upsert met a row that had just been made"
    check(source, f"otelhooks: can't tell what changed in Task: {why}")
