import os

import scenario
from celery import Celery
from celery.contrib.testing.worker import start_worker

app = Celery(broker=os.environ["REDIS_URL"], backend=os.environ["REDIS_URL"])
add, crash, never = map(app.task, (scenario.add, scenario.crash, scenario.never))
flaky = app.task(scenario.flaky, autoretry_for=[LookupError], default_retry_delay=scenario.BACK_OFF)


def submit():
    add.apply_async(["private"], {"other": " sum"}, task_id="add")
    crash.apply_async(task_id="crash")
    never.apply_async(task_id="never", expires=-1)
    flaky.apply_async(task_id="flaky")
    scenario.note("submitted")


def work():
    results = {name: app.AsyncResult(name) for name in ("add", "crash", "never", "flaky")}
    with start_worker(app, perform_ping_check=False):
        for result in results.values():
            result.get(propagate=False)
    return {name: result.state for name, result in results.items()}, results["add"].result


scenario.main(submit, work)
