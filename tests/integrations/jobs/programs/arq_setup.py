"""How each arq program begins. A test appends the rest."""

import asyncio
import logging
import os

from arq import Retry, Worker, create_pool
from arq.connections import RedisSettings
from opentelemetry import trace

logging.disable()
request = trace.get_tracer("app").start_as_current_span("request")
started = asyncio.Event()


async def hang(ctx):
    started.set()
    await asyncio.Event().wait()


async def again(ctx):
    raise Retry


async def connect(*functions, **options):
    pool = await create_pool(RedisSettings.from_dsn(os.environ["REDIS_URL"]), **options)
    await pool.flushall()
    options |= {"burst": True, "poll_delay": 0.01, "allow_abort_jobs": True}
    return pool, Worker(functions, redis_pool=pool, **options)
