"""Subscribers that query through SQLAlchemy. It prints what the database logged for each part."""

import asyncio

import sqlalchemy as sa
import statement_log
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column
from statement_log import URL, logging

import otelhooks

if URL:
    urls, options = [URL.replace("://", "+psycopg://")] * 2, statement_log.LOGGED
    options = {**options, "prepare_threshold": None}  # Or psycopg sends DEALLOCATE of its own.
else:
    urls, options = ["sqlite:///shop.db", "sqlite+aiosqlite:///shop.db"], {}
engine = sa.create_engine(urls[0], connect_args=options, insertmanyvalues_page_size=2)
async_engine = create_async_engine(urls[1], connect_args=options)
if not URL:
    trace = statement_log.traced.append
    sa.event.listen(engine, "connect", lambda made, _: made.set_trace_callback(trace))
    sa.event.listen(
        async_engine.sync_engine,
        "connect",
        lambda made, _: made.run_async(lambda driver: driver.set_trace_callback(trace)),
    )


class Base(DeclarativeBase):
    pass


class Item(Base):
    __tablename__ = "item"
    id: Mapped[int] = mapped_column(primary_key=True)
    status: Mapped[str]


def in_a_loop(_):
    with Session(engine) as session:
        for number in range(200):
            session.get(Item, number)  # in_a_loop
        session.execute(sa.text("SELECT 1"))


def in_batches(_):
    with Session(engine) as session, session.begin(), session.begin_nested():
        session.execute(sa.insert(Item).returning(Item.id), [{"status": "new"}] * 5)


async def task_one(_):
    async with AsyncSession(async_engine) as session:
        for number in range(7):
            await session.get(Item, number + 100)  # task_one


async def task_two(_):
    async with async_engine.connect() as connection:
        for _ in range(9):
            await connection.execute(sa.select(Item))


def listener(session):
    for _ in range(5):
        session.execute(sa.select(Item))  # listener


async def commit():
    async with AsyncSession(async_engine) as session:
        sa.event.listen(session.sync_session, "before_commit", listener)
        await session.execute(sa.select(Item))
        await session.commit()


async def main():
    async with async_engine.connect():  # The dialect asks its own questions the first time.
        pass
    with logging("tasks"):
        await asyncio.gather(*map(otelhooks.adecide, ["shop.task_one", "shop.task_two"]))
    with logging("listener"):
        await asyncio.gather(commit(), commit(), task_two(None))
    await async_engine.dispose()


Base.metadata.create_all(engine)
for subscriber in in_a_loop, in_batches, task_one, task_two:
    otelhooks.add_hook(f"shop.{subscriber.__name__}", subscriber)
for name in "in_a_loop", "in_batches":
    with logging(name):
        otelhooks.fire_hook(f"shop.{name}")
assert not engine.dispatch.before_cursor_execute
asyncio.run(main())
statement_log.print_counts()
