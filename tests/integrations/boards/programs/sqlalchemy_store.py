"""A store that sets its isolation level, with a getter that flushes."""

from sqlalchemy_board import Base, Session, Task, new_engine, sa

from otelhooks import add_hook, patch_kanban


class Board:
    def get_task(self, task_id):
        task = session.get(Task, task_id, populate_existing=True)
        session.flush()
        return task

    def move_task(self, task_id, status):
        if status == "doing":
            session.execute(sa.text("SET TRANSACTION ISOLATION LEVEL SERIALIZABLE"))
        session.execute(sa.update(Task).values(status=status))


heard = []
add_hook("kanban_task_moved", lambda event: heard.append(event.to_status))
session = Session(new_engine())
Base.metadata.create_all(session.bind), session.add(Task()), session.commit()
patch_kanban(Board)
with session.begin():
    Board().move_task(1, "doing")
session.add(Task())
Board().move_task(1, "undone")
session.rollback()
assert heard == ["doing"] == session.scalars(sa.select(Task.status)).all()
