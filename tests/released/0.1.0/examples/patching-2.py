from concurrent.futures import ThreadPoolExecutor

from otelhooks import add_hook, patch_jobs


class Pool:
    def __init__(self):
        self.threads = ThreadPoolExecutor()

    def submit(self, function, *args):
        return self.threads.submit(function, *args)


patch_jobs(Pool)
add_hook("job_*", lambda job: print(job.event_name, job.job_name, job.status))

pool = Pool()
pool.submit(divmod, 1, 0)
pool.threads.shutdown()
