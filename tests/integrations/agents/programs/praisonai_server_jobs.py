import asyncio

from opentelemetry import trace
from praisonai.jobs.executor import JobExecutor
from praisonai.jobs.models import Job
from praisonai.jobs.store import InMemoryJobStore

tracer = trace.get_tracer("app")


class Recipes(JobExecutor):
    async def _run_recipe(self, job):
        if job.recipe_name == "fails":
            raise KeyError("Secret error")
        tracer.start_span("inside").end()
        return "Secret result"


async def main():
    executor = Recipes(InMemoryJobStore(), max_concurrent=1)
    jobs = [Job(prompt="Secret prompt", recipe_name=n) for n in ("works", "fails", "never")]
    with tracer.start_as_current_span("request"):
        for job in jobs:
            await executor.store.save(job)
            await executor.submit(job)
    tasks = list(executor._running_tasks.values())
    await executor.cancel(jobs[2].id)
    await asyncio.wait(tasks)
    print([job.status.value for job in jobs], jobs[0].result)


asyncio.run(main())
