"""Prints the bytes that a queue stores for a job. Ids and times are fixed, or left out."""

import asyncio
import os
import sys


def work():
    pass


def celery():
    from celery import Celery

    app = Celery(broker="memory://")
    app.task(work).apply_async(task_id="one", reply_to="me")
    with app.connection() as connection:
        message = connection.default_channel.basic_get("celery")
    return message.body, {**message.headers, "origin": None}


def rq():
    from redis import Redis
    from rq import Queue

    redis = Redis.from_url(os.environ["REDIS_URL"])
    fields = redis.hgetall(Queue(connection=redis).enqueue("os.getpid", job_id="one").key)
    return sorted((name, None if name.endswith(b"_at") else fields[name]) for name in fields)


def dramatiq():
    import dramatiq
    from dramatiq.brokers.stub import StubBroker

    broker = StubBroker()
    message = dramatiq.actor(work, broker=broker).message()
    broker.enqueue(message.copy(message_id="one", message_timestamp=1))
    return broker.queues["default"].get()


def huey():
    from huey import MemoryHuey

    huey = MemoryHuey()
    huey.enqueue(huey.task()(work).task_class(id="one"))
    return huey.storage.dequeue()


def arq():
    import arq

    async def enqueue():
        pool = await arq.create_pool(
            arq.connections.RedisSettings.from_dsn(os.environ["REDIS_URL"])
        )
        await pool.flushall()
        await pool.enqueue_job("work", _job_id="one")
        return await pool.get("arq:job:one")

    arq.connections.timestamp_ms = lambda: 1
    return asyncio.run(enqueue())


print(globals()[sys.argv[1]]())
