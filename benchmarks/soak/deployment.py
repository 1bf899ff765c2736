"""Runs the service under `otelhooks run`, and asks its database and its queue what happened."""

import json
import os
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import psutil
from celery import Celery
from redis import Redis

from tests.support.programs import OTELHOOKS, QUIET_LIBRARIES, ROOT

SERVICE = "benchmarks.soak.service"
HOOKS = Path(__file__).parent / "service" / "hooks.py"


class Deployment:
    def __init__(self, folder, out_max, backend_url, redis_url, model_env):
        self.out_max = out_max
        self._folder, self._redis_url, self._parents = folder, redis_url, {}
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        # Nothing is inherited that could name another endpoint, a proxy or a setting.
        env = {"PATH": os.environ["PATH"], "HOME": str(folder), "PYTHONPATH": str(ROOT)}
        env |= {**QUIET_LIBRARIES, **model_env, "REDIS_URL": redis_url}
        env["OTEL_EXPORTER_OTLP_ENDPOINT"] = backend_url
        env["OTEL_METRIC_EXPORT_INTERVAL"] = "10000"
        # A batch whose answer is late is sent twice, and a busy machine mustn't bring that about.
        env["OTEL_EXPORTER_OTLP_TIMEOUT"] = "120"
        self._options = {"cwd": folder, "env": env}

    @contextmanager
    def running(self):
        subprocess.run([sys.executable, "-m", f"{SERVICE}.shop"], check=True, **self._options)
        web = f"--bind fd://{self._listener.fileno()} --workers 2 --threads 2 --timeout 300"
        jobs = "worker --concurrency 2 --without-gossip --without-mingle"
        with ExitStack() as stack:
            stack.enter_context(self._start("gunicorn", f"{web} {SERVICE}.web", self._listener))
            stack.enter_context(self._start("celery", f"--app {SERVICE}.shop:queue {jobs}"))
            self._listener.close()
            yield

    @contextmanager
    def _start(self, program, arguments, *sockets):
        flags = ["--hooks", HOOKS, "--kanban", f"{SERVICE}.shop:Order"]
        flags += ["--out", "recording", "--out-max", f"{self.out_max // 1000}kB"]
        command = [*OTELHOOKS, "run", *flags, "-m", program, *arguments.split()]
        with open(self._folder / f"{program}.log", "w") as log:
            files = {"stdout": log, "stderr": log, "pass_fds": [s.fileno() for s in sockets]}
            process = self._parents[program] = psutil.Popen(command, **files, **self._options)
        try:
            yield
        finally:
            process.terminate()
            process.wait(300)

    def processes(self):
        for program, parent in self._parents.items():
            yield f"{program} main {parent.pid}", parent
            yield from ((f"{program} worker {child.pid}", child) for child in parent.children())

    def count(self, table, where="true"):
        with closing(sqlite3.connect(self._folder / "shop.db", timeout=120)) as database:
            query = f"SELECT count(*) FROM shop_{table} WHERE {where}"
            return database.execute(query).fetchone()[0]

    def orders_handled_by(self, pid):
        return self.count("order", f"{pid} IN (taken_by_pid, shipped_by_pid)")

    def finish_jobs(self):
        """Wait for the queue to empty, and return Celery's own count of the jobs that it took."""
        deadline = time.monotonic() + 600
        while self.count("order", "status NOT IN ('done', 'failed')"):
            assert time.monotonic() < deadline, "some orders were never shipped"
            time.sleep(0.5)
        with Celery(broker=self._redis_url) as celery:
            [worker] = celery.control.inspect(timeout=120, limit=1).stats().values()
        return worker["total"]["ship"]

    def failed_jobs(self):
        """Celery stores a result only for those."""
        with Redis.from_url(self._redis_url) as redis:
            return len(redis.keys("celery-task-meta-*"))

    def recording_size(self):
        du = ["du", "--bytes", "--summarize", "recording"]  # It copes with a part that vanishes.
        return int(subprocess.run(du, capture_output=True, **self._options).stdout.split()[0])

    def report(self):
        command = [*OTELHOOKS, "report", "recording", "--json"]
        return json.loads(subprocess.check_output(command, **self._options))
