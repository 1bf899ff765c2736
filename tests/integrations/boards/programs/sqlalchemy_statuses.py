"""Statuses in a related table, a foreign key, an enum and JSON."""

import enum
import uuid

import sqlalchemy as sa
from sqlalchemy import orm
from sqlalchemy_board import Base
from watched_sqlalchemy import engine, said, session

import otelhooks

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
