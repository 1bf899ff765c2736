import sys

from sqlalchemy import create_engine, event, orm


class Base(orm.DeclarativeBase):
    pass


class Order(Base):
    __tablename__ = "orders"
    id: orm.Mapped[int] = orm.mapped_column(primary_key=True)
    status: orm.Mapped[str]


engine = create_engine("sqlite://")
Base.metadata.create_all(engine)
sessions = orm.sessionmaker(engine)
TARGETS = {
    "set": Order.status,
    "after_insert": Order,
    "before_cursor_execute": engine,
    "before_flush": sessions,
}
name = sys.argv[1]


def subscribe(function):
    event.listen(TARGETS[name], name, function)
    assert event.contains(TARGETS[name], name, function)


def unsubscribe(function):
    event.remove(TARGETS[name], name, function)


def send():
    with sessions.begin() as session:
        session.add(Order(status="paid"))
