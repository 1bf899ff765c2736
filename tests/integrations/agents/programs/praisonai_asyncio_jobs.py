import asyncio

from opentelemetry import trace
from praisonaiagents.background import BackgroundConfig, BackgroundRunner

tracer = trace.get_tracer("app")


def works():
    tracer.start_span("inside").end()
    return "Secret result"


async def fails():
    raise KeyError("Secret error")


async def never():
    pass


async def main():
    runner = BackgroundRunner(BackgroundConfig(max_concurrent_tasks=1))
    with tracer.start_as_current_span("request"):
        tasks = [await runner.submit(f) for f in (works, fails, never)]
    await runner.cancel_task(tasks[2].id)
    await runner.wait_all()
    print([task.status.value for task in tasks], tasks[0].result)


asyncio.run(main())
