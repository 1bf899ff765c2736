from celery.signals import task_prerun

subscribe, unsubscribe = task_prerun.connect, task_prerun.disconnect


def send():
    return task_prerun.send("a task")
