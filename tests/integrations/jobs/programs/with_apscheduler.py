import queue
from datetime import datetime, timedelta

import scenario
from apscheduler import events
from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.schedulers.background import BackgroundScheduler

WORDS = {
    events.EVENT_JOB_EXECUTED: "executed",
    events.EVENT_JOB_ERROR: "error",
    events.EVENT_JOB_MISSED: "missed",
}

scheduler = BackgroundScheduler(
    executors={"default": ThreadPoolExecutor(1)}, job_defaults={"misfire_grace_time": 600}
)
handed_over, ended = queue.Queue(), queue.Queue()
scheduler.add_listener(handed_over.put, events.EVENT_JOB_SUBMITTED)
scheduler.add_listener(ended.put, sum(WORDS))


def submit():
    scheduler.add_job(scenario.add, args=["private"], kwargs={"other": " sum"}, id="add")
    scheduler.add_job(scenario.crash, id="crash")
    scheduler.add_job(scenario.never, id="never", next_run_time=datetime.now() - timedelta(hours=1))


def keep_the_thread_busy():
    for _ in range(3):
        handed_over.get()
    scenario.note("submitted")


def work():
    scheduler._executors["default"]._pool.submit(keep_the_thread_busy)
    scheduler.start()
    told = {event.job_id: event for event in (ended.get() for _ in range(3))}
    scheduler.shutdown()
    return {name: WORDS[event.code] for name, event in told.items()}, told["add"].retval


scenario.main(submit, work)
