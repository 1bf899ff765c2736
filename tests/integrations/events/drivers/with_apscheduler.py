from apscheduler.events import EVENT_ALL_JOBS_REMOVED
from apscheduler.schedulers.background import BackgroundScheduler

scheduler = BackgroundScheduler(timezone="UTC")
unsubscribe, send = scheduler.remove_listener, scheduler.remove_all_jobs


def subscribe(function):
    scheduler.add_listener(function, EVENT_ALL_JOBS_REMOVED)


def held():
    return [function for function, _ in scheduler._listeners]
