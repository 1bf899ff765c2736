import threading

from opentelemetry import trace
from praisonaiagents.background.job_manager import BackgroundJobManager, JobInfo, JobStatus

tracer = trace.get_tracer("app")
release = threading.Event()


def works():
    release.wait()
    tracer.start_span("inside").end()
    return "Secret result"


def fails():
    raise KeyError("Secret error")


def never():
    pass


class Leftovers:
    def upsert(self, job):
        pass

    def list_unreconciled(self):
        return [JobInfo("old", JobStatus.RUNNING)]


manager = BackgroundJobManager(max_workers=1, store=Leftovers())
manager.reconcile_on_start()
with tracer.start_as_current_span("request"):
    ids = [manager.start_job(f, on_complete=id) for f in (works, fails, never)]
manager.cancel_job(ids[2])
release.set()
manager.shutdown()
print([manager.get_status(i).value for i in ids], manager.get_result(ids[0]))
