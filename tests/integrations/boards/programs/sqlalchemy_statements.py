"""Each form of statement, with its result and its events."""

import sqlalchemy as sa
from sqlalchemy import orm
from sqlalchemy_board import Task, insert
from watched_sqlalchemy import engine, move, said, session

table = Task.__table__
with engine.begin() as connection:
    run = connection.execute
    assert run(table.insert().values(status="a")).inserted_primary_key == (1,)
    assert run(table.insert(), [{"status": "a"}, {"status": "a"}]).rowcount in (2, -1)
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
