"""Runs jobs on the loop, in a thread and in a process, and misses one."""

import asyncio
import logging
from datetime import datetime, timedelta

from apscheduler import events
from apscheduler.executors.pool import ProcessPoolExecutor
from apscheduler.schedulers.asyncio import AsyncIOScheduler
from opentelemetry import trace


def add(a, b):
    return f"private {a + b}"


def crash():
    raise ValueError("private")


async def wait():
    await asyncio.sleep(0)


async def main():
    scheduler = AsyncIOScheduler(job_defaults={"misfire_grace_time": 600})
    ended = asyncio.Queue()
    scheduler.add_executor(ProcessPoolExecutor(1), "processes")
    loop = asyncio.get_running_loop()
    mask = events.EVENT_JOB_EXECUTED | events.EVENT_JOB_ERROR | events.EVENT_JOB_MISSED
    scheduler.add_listener(lambda e: loop.call_soon_threadsafe(ended.put_nowait, e), mask)
    with trace.get_tracer("app").start_as_current_span("request"):
        for executor in ("default", "processes"):
            scheduler.add_job(add, args=[1, 2], executor=executor)
            scheduler.add_job(crash, executor=executor)
        scheduler.add_job(wait)
        scheduler.add_job(wait, name="late", next_run_time=datetime.now() - timedelta(hours=1))
    scheduler.start()
    results = [await ended.get() for _ in range(6)]
    print(sorted(repr((e.code, e.retval, e.exception)) for e in results))
    scheduler.shutdown()


if __name__ == "__main__":
    logging.disable()
    asyncio.run(main())
