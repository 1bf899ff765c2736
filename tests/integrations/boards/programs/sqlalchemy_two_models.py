"""Two models, and how to read and move each. A test appends the rest."""

import os

import sqlalchemy as sa
import sqlalchemy.orm


class Base(sa.orm.DeclarativeBase): ...


class Task(Base):
    __tablename__ = "task"
    id, status = sa.Column(sa.Integer, primary_key=True), sa.Column(sa.Text)


class Card(Base):
    __tablename__ = "card"
    id, status = sa.Column(sa.Integer, primary_key=True), sa.Column(sa.Text)


db = sa.orm.Session(sa.create_engine(os.environ["DATABASE"].replace("sql:", "sql+psycopg:")))
Base.metadata.create_all(db.bind)
with db.begin():
    db.add_all([Task(status="todo"), Card(status="todo")])
transaction, savepoint = db.begin, db.begin_nested
run, get = lambda sql: db.execute(sa.text(sql)), lambda model: db.get(model, 1)


def move(model, status):
    get(model).status = status
    db.flush()
