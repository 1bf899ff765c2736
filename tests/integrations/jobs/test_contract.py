"""What holds for every job system, on the real packages and real brokers."""

import json
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import pytest
from redis import Redis

from tests.integrations.jobs.programs.scenario import BACK_OFF
from tests.support.jobs import assert_in_the_submitters_trace, redis_server
from tests.support.programs import OTELHOOKS, Programs, packages
from tests.support.receiver import Receiver

PROGRAMS = Path(__file__).with_name("programs")
ROUNDING_MS = 3  # Some queues keep their times in whole milliseconds.
ATTEMPTS = {
    "add": ["completed"],
    "crash": ["failed"],
    "flaky": ["failed", "completed"],
    "never": ["cancelled"],
}
QUEUES_WORDS = {
    "completed": {"success", "successful", "finished", "executed", "processed", "complete"},
    "failed": {"failure", "failed", "error", "valueerror"},
    "cancelled": {"revoked", "canceled", "missed", "skipped", "cancellederror"},
}


class System(NamedTuple):
    name: str
    prefix: str = ""
    """What the system puts before a function's name."""
    lacks: tuple[str, ...] = ()
    has_worker: bool = True
    back_off: float = BACK_OFF
    is_old: bool = False

    @property
    def source(self):
        return self.name.split()[0]

    @property
    def attempts(self):
        return {self.prefix + job: ends for job, ends in ATTEMPTS.items() if job not in self.lacks}


SYSTEMS = [
    System("celery", "scenario."),
    System("rq", "scenario.", back_off=0),
    System("apscheduler", lacks=("flaky",), has_worker=False),
    System("dramatiq"),
    System("huey redis", "scenario."),
    System("huey sqlite", "scenario."),
    System("dramatiq", is_old=True),
    System("huey sqlite", "scenario.", is_old=True),
    System("arq"),
    System("django_tasks database", "__main__.", lacks=("flaky", "never")),
    System("django_tasks immediate", "__main__.", lacks=("flaky", "never"), has_worker=False),
    System("starlette", lacks=("flaky",), has_worker=False),
    System("starlette fastapi", lacks=("flaky",), has_worker=False),
]


class Run(NamedTuple):
    output: str
    ledger: dict[str, list[float]]
    telemetry: Receiver

    def attempts(self):
        found = defaultdict(list)
        for event in self.telemetry.events("job_completed"):
            found[event.data["job_name"]].append(event.data["status"])
        return found


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Runs a system with otelhooks in the steps that are `watched`. Each run is made once."""
    runs = {}

    def run_once(system, watched):
        programs = Programs(tmp_path_factory.mktemp("jobs"))
        if system.source not in ("celery", "rq", "apscheduler"):
            programs.use("queues")
        if system.is_old:
            programs.env["PYTHONPATH"] = packages("queues-old")
        Redis.from_url(url).flushall()
        command, output = [PROGRAMS / f"with_{system.source}.py", *system.name.split()[1:]], ""
        with Receiver() as receiver:
            for steps in ["submit", "work"] if system.has_worker else ["submit work"]:
                launcher, env = [], {"WITHOUT_OTELHOOKS": "1"}
                if steps in watched:
                    launcher, env = [*OTELHOOKS[1:], "run"], receiver.env
                words = [programs.interpreter, *launcher, *command, *steps.split()]
                done = programs.command(*words, env={**env, "REDIS_URL": url})
                assert "otelhooks:" not in done.stderr
                output += done.stdout
        ledger = defaultdict(list)
        for line in (programs.folder / "ledger").read_text().splitlines():
            ledger[line.split()[0]].append(float(line.split()[1]) * 1000)
        return Run(output, ledger, receiver)

    def run(system, watched="submit work"):
        if (system, watched) not in runs:
            runs[system, watched] = run_once(system, watched)
        return runs[system, watched]

    with redis_server() as url:
        yield run


def over(systems):
    return pytest.mark.parametrize("system", systems, ids=lambda s: s.name + " (old)" * s.is_old)


every_system = over(SYSTEMS)
those_with_workers = over([system for system in SYSTEMS if system.has_worker])


@every_system
def test_the_program_does_the_same_and_nothing_private_is_exported(run, system):
    assert run(system).output == run(system, watched="").output
    assert "private sum" in run(system).output
    assert b"private" not in run(system).telemetry.raw()
    assert run(system).telemetry.dropped() == {}


@every_system
def test_each_attempt_ends_once_and_the_last_as_the_queue_says(run, system):
    assert run(system).attempts() == system.attempts
    words, _ = json.loads(run(system).output.splitlines()[-1])
    assert len(words) == len(system.attempts)
    for job, word in words.items():
        assert word.lower() in QUEUES_WORDS[run(system).attempts()[system.prefix + job][-1]]


@every_system
def test_a_job_is_submitted_once_and_started_as_often_as_it_ran(run, system):
    _, ledger, telemetry = run(system)
    for name in system.attempts:
        events = [event for event in telemetry.events("job_") if event.data["job_name"] == name]
        times = len(ledger[name.removeprefix(system.prefix)])
        attempts = ["job_started", "job_completed"] * times or ["job_completed"]
        assert [event.name for event in events] == ["job_submitted", *attempts]
        assert len({event.data["job_id"] for event in events}) == 1
        assert {event.attributes["otelhooks.source"] for event in events} == {system.source}
        assert len(telemetry.spans(f"job {name}")) == times
        assert telemetry.count("otelhooks.job.duration", {"otelhooks.job.name": name}) == times


@over([system for system in SYSTEMS if system.name != "django_tasks database"])
def test_a_job_joins_the_submitters_trace(run, system):
    assert_in_the_submitters_trace(run(system).telemetry)


@every_system
def test_a_job_runs_below_its_span(run, system):
    telemetry = run(system).telemetry
    assert telemetry.parent(telemetry.span("inside")).name == f"job {system.prefix}add"
    crash = telemetry.span(f"job {system.prefix}crash")
    assert crash.failed and crash.attributes["error.type"] == "ValueError"


@every_system
def test_the_wait_lies_between_the_programs_own_times(run, system):
    _, ledger, telemetry = run(system)
    (started,) = (e for e in telemetry.events("job_started") if e.data["job_name"].endswith("add"))
    least = started.at / 1e6 - ledger["submitted"][0]
    most = ledger["add"][0] - ledger["submitting"][0]
    assert least - ROUNDING_MS <= started.data["wait_ms"] <= most + ROUNDING_MS


@over([system for system in SYSTEMS if "flaky" not in system.lacks])
def test_a_retry_waits_from_the_end_of_its_back_off(run, system):
    first, second = run(system).ledger["flaky"]
    wait = run(system).telemetry.spans(f"job {system.prefix}flaky")[1].data["wait_ms"]
    assert wait <= second - first - system.back_off * 1000 + ROUNDING_MS


@those_with_workers
def test_a_worker_without_otelhooks_runs_the_jobs(run, system):
    output, _, telemetry = run(system, watched="submit")
    assert output == run(system, watched="").output
    assert [event.name for event in telemetry.events()] == ["job_submitted"] * len(system.attempts)


@those_with_workers
def test_a_worker_announces_the_jobs_of_a_submitter_without_otelhooks(run, system):
    alone = run(system, watched="work")
    assert alone.output == run(system, watched="").output
    assert alone.attempts() == system.attempts
    assert alone.telemetry.events("job_submitted") == []
