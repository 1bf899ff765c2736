from sqlalchemy import create_engine, event
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column, validates


class Base(DeclarativeBase):
    pass


def inherited(mapper, connection, target):
    print("inherited")


event.listen(Base, "before_insert", inherited, propagate=True)


class Task(Base):
    __tablename__ = "task"
    id: Mapped[int] = mapped_column(primary_key=True)
    status: Mapped[str]

    @validates("status")
    def lower(self, key, value):
        return value.lower()


engine = create_engine("sqlite://")
Base.metadata.create_all(engine)


@event.listens_for(Session, "after_commit", once=True)
def once(session):
    print("once")


@event.listens_for(Task, "after_insert", named=True)
def named(target, **rest):
    print(target.status, sorted(rest))


@event.listens_for(engine, "before_execute")
def legacy(conn, clauseelement, multiparams, params):
    print("legacy")


with Session(engine) as session:
    for status in "A", "B":
        session.add(Task(status=status))
        session.commit()
event.remove(Base, "before_insert", inherited)
