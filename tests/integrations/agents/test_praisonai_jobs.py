from collections import defaultdict

THREADS = """
    import threading
    from opentelemetry import trace
    from praisonaiagents.background.job_manager import BackgroundJobManager, JobInfo, JobStatus

    tracer = trace.get_tracer("app")
    release = threading.Event()

    def works():
        release.wait()
        tracer.start_span("inside").end()
        return "Secret result"

    def fails():
        raise KeyError("Secret error")

    def never():
        pass

    class Leftovers:
        def upsert(self, job): pass
        def list_unreconciled(self): return [JobInfo("old", JobStatus.RUNNING)]

    manager = BackgroundJobManager(max_workers=1, store=Leftovers())
    manager.reconcile_on_start()
    with tracer.start_as_current_span("request"):
        ids = [manager.start_job(f, on_complete=id) for f in (works, fails, never)]
    manager.cancel_job(ids[2])
    release.set()
    manager.shutdown()
    print([manager.get_status(i).value for i in ids], manager.get_result(ids[0]))
"""

RUNNER = """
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
"""

EXECUTOR = """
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
"""


def check(programs, receiver, source, env, **others):
    ours = programs.run(source, env=receiver.env | env)
    assert ours.stdout == programs.python(source, env=env).stdout
    lives = defaultdict(list)
    for event in receiver.events("job_"):
        lives[event.data["job_name"]].append(event.data["status"])
    assert lives == {
        "works": ["pending", "running", "completed"],
        "fails": ["pending", "running", "failed"],
        "never": ["pending", "cancelled"],
        **others,
    }
    job = receiver.parent(receiver.span("inside"))
    assert (job.name, receiver.parent(job).name) == ("job works", "request")
    assert receiver.span("job fails").attributes["error.type"] == "KeyError"
    assert {e.trace_id for e in receiver.events() if e.data["status"] != "lost"} == {job.trace_id}
    assert b"Secret" not in receiver.raw()


def test_the_thread_job_manager(programs, receiver, praisonai):
    check(programs, receiver, THREADS, praisonai, unknown=["lost"])


def test_the_asyncio_runner(programs, receiver, praisonai):
    check(programs, receiver, RUNNER, praisonai)


def test_the_jobs_servers_executor(programs, receiver):
    check(programs, receiver, EXECUTOR, {})
