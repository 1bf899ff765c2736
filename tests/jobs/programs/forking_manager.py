"""A manager that forks before `submit` returns. A test appends the call to make."""

import multiprocessing
import threading
import uuid

import otelhooks


def fork(target, *args):
    child = multiprocessing.get_context("fork").Process(target=target, args=args)
    child.start()
    child.join()


class Manager:
    def submit(self, function):
        fork(function)

    def spawn(self, function):
        fork(function)
        return "its-own-id"

    def launch(self, function):
        (thread := threading.Thread(target=fork, args=[function])).start()
        thread.join()

    def enqueue(self, function_name):
        fork(self.run_job, key := str(uuid.uuid4()))
        return key

    def run_job(self, job): ...


otelhooks.patch_jobs(Manager, fail="run_job")
otelhooks.add_hook("job_*", lambda job: print(job.event_name, job.job_id, flush=True))
