"""arq's ways of refusing, stopping and giving up on a job."""

from pathlib import Path

import pytest

from tests.support.jobs import (
    assert_in_the_submitters_trace,
    assert_the_retry_has_its_own_wait,
    endings,
)

PROGRAMS = Path(__file__).with_name("programs")

ARQ = (PROGRAMS / "arq_setup.py").read_text()


@pytest.fixture(autouse=True)
def environment(programs, redis):
    programs.use("queues")


def test_a_time_out_or_an_unknown_function_fails_a_job_and_expiry_cancels_it(compare, receiver):
    source = """
        from arq import func

        async def main():
            pool, worker = await connect(func(hang, timeout=0.01), func(again, max_tries=2))
            for name in "hang", "again", "absent", "again":
                print(await pool.enqueue_job(name, _job_id=name))
            await pool.enqueue_job("hang", _job_id="expired")
            await pool.expire("arq:job:expired", 0)
            await worker.main()
            print(worker.jobs_failed + worker.jobs_retried)

        asyncio.run(main())
    """
    assert compare(ARQ, source).endswith("None\n6\n")
    assert endings(receiver) == [
        ("absent", "failed"),
        *[("again", "failed")] * 2,
        ("hang", "failed"),
        ("unknown", "cancelled"),
    ]
    assert [len(receiver.events(name)) for name in ("job_submitted", "job_started")] == [4, 3]
    assert receiver.span("job hang").attributes["error.type"] == "TimeoutError"
    assert_the_retry_has_its_own_wait(receiver, "again")


@pytest.mark.parametrize("stop", ["await job.abort(poll_delay=0.01)", "worker.handle_sig(15)"])
def test_a_job_that_is_stopped_while_it_runs_is_cancelled(compare, receiver, stop):
    source = f"""
        async def main():
            pool, worker = await connect(hang)
            with request:
                job = await pool.enqueue_job("hang")
            working = asyncio.create_task(worker.async_run())
            await started.wait()
            {stop}
            await asyncio.wait([working, *worker.tasks.values()])
            print(await job.status())

        asyncio.run(main())
    """
    compare(ARQ, source)
    assert endings(receiver) == [("hang", "cancelled")]
    assert_in_the_submitters_trace(receiver)


def test_a_serializer_that_takes_no_other_keys_costs_only_the_trace(compare, receiver):
    source = """
        import json

        def strict(fields):
            assert all(len(key) <= 2 for key in fields)
            return json.dumps(fields)

        async def echo(ctx, **kwargs):
            return kwargs

        async def main():
            pool, worker = await connect(echo, job_serializer=strict, job_deserializer=json.loads)
            with request:
                job = await pool.enqueue_job("echo", text="private")
            await worker.main()
            print(await job.result())

        asyncio.run(main())
    """
    assert compare(ARQ, source) == "{'text': 'private'}\n"
    assert endings(receiver) == [("echo", "completed")]
