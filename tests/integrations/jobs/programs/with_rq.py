import os

import scenario
from redis import Redis
from rq import Queue, Retry, SimpleWorker

queue = Queue(connection=Redis.from_url(os.environ["REDIS_URL"]))


class Worker(SimpleWorker):
    def unsubscribe(self):
        pass  # With redis-py 8.2, rq's own now and then idles for a minute.


def submit():
    queue.enqueue(scenario.add, "private", other=" sum", job_id="add")
    queue.enqueue(scenario.crash, job_id="crash")
    queue.enqueue(scenario.never, job_id="never")
    queue.enqueue(scenario.flaky, job_id="flaky", retry=Retry(1))
    scenario.note("submitted")


def work():
    jobs = {job.id: job for job in queue.jobs}
    jobs["never"].cancel()
    Worker([queue], connection=queue.connection).work(burst=True)
    return {name: job.get_status() for name, job in jobs.items()}, jobs["add"].return_value()


scenario.main(submit, work)
