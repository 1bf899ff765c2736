from sqlalchemy import create_engine, update
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column

from otelhooks import add_hook, patch_kanban


class Base(DeclarativeBase):
    pass


class Task(Base):
    __tablename__ = "task"
    id: Mapped[int] = mapped_column(primary_key=True)
    status: Mapped[str] = mapped_column(default="todo")


patch_kanban(Task)
add_hook("kanban_task_*", lambda e: print(e.event_name, e.from_status, e.to_status))

engine = create_engine("sqlite://")
Base.metadata.create_all(engine)
with Session(engine) as session:
    session.add(Task())
    session.commit()
    session.execute(update(Task).values(status="lost"))
    session.rollback()
    session.execute(update(Task).values(status="doing"))
    session.commit()
