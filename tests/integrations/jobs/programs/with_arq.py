import asyncio
import contextlib
import os

import scenario
from arq import Retry, Worker, create_pool
from arq.connections import RedisSettings

REDIS = RedisSettings.from_dsn(os.environ["REDIS_URL"])


async def add(ctx, *args, **kwargs):
    return scenario.add(*args, **kwargs)


async def crash(ctx):
    scenario.crash()


async def never(ctx):
    scenario.never()


async def flaky(ctx):
    try:
        scenario.flaky()
    except LookupError:
        raise Retry(defer=scenario.BACK_OFF) from None


async def submit():
    pool = await create_pool(REDIS)
    await pool.enqueue_job("add", "private", other=" sum")
    await pool.enqueue_job("crash")
    with contextlib.suppress(TimeoutError):
        await (await pool.enqueue_job("never")).abort(timeout=0, poll_delay=0)
    await pool.enqueue_job("flaky")
    scenario.note("submitted")


async def work():
    options = {"burst": True, "poll_delay": 0.02, "allow_abort_jobs": True}
    worker = Worker([add, crash, never, flaky], redis_settings=REDIS, **options)
    await worker.main()
    results = {each.function: each for each in await worker.pool.all_job_results()}
    words = {n: "success" if r.success else type(r.result).__name__ for n, r in results.items()}
    return words, results["add"].result


scenario.main(lambda: asyncio.run(submit()), lambda: asyncio.run(work()))
