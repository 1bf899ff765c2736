from collections import defaultdict
from pathlib import Path

PROGRAMS = Path(__file__).with_name("programs")

THREADS = (PROGRAMS / "praisonai_thread_jobs.py").read_text()
RUNNER = (PROGRAMS / "praisonai_asyncio_jobs.py").read_text()
EXECUTOR = (PROGRAMS / "praisonai_server_jobs.py").read_text()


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
    assert job.name == "job works"
    assert receiver.parent(job).name == "request"
    assert receiver.span("job fails").attributes["error.type"] == "KeyError"
    assert {e.trace_id for e in receiver.events() if e.data["status"] != "lost"} == {job.trace_id}
    assert b"Secret" not in receiver.raw()


def test_the_thread_job_manager_announces_each_step_and_its_lost_jobs(
    programs, receiver, praisonai
):
    check(programs, receiver, THREADS, praisonai, unknown=["lost"])


def test_the_asyncio_runner_announces_each_step(programs, receiver, praisonai):
    check(programs, receiver, RUNNER, praisonai)


def test_the_job_servers_executor_announces_each_step(programs, receiver):
    check(programs, receiver, EXECUTOR, {})
