"""Run a service under otelhooks through two outages, and exit 1 if it leaks or miscounts.

make soak MINUTES=60
"""

import shutil
import sys
import tempfile
import time
from pathlib import Path

import click

from benchmarks.soak import accounts
from benchmarks.soak.backend import Backend
from benchmarks.soak.deployment import Deployment
from benchmarks.soak.load import Load
from benchmarks.soak.resources import MB, Usage
from otelhooks.export.queue import RETRY_FOR
from tests.support.jobs import redis_server
from tests.support.model import Model

BRIEF_OUTAGE = RETRY_FOR / 4
LONG_OUTAGE = RETRY_FOR * 1.5
RECOVERY = 25
"""Seconds for the exporter's longest pause between retries, and then an export of metrics."""
OUT_MAX_A_MINUTE = 200_000
"""Less than is recorded, so that a run of any length has to drop parts."""


class Watch:
    """Samples the service every two seconds, and prints a line each minute."""

    def __init__(self, deployment, backend, load):
        self._deployment, self._backend, self._load = deployment, backend, load
        self.usage, self.peak_size = Usage(), 0
        self._began, self._minutes = time.monotonic(), 0

    def elapsed(self):
        return time.monotonic() - self._began

    def phase(self, name, seconds):
        end = self.elapsed() + seconds
        while self.elapsed() < end:
            time.sleep(2)
            self._load.raise_if_failed()
            memory = self.usage.sample(name, self._deployment)
            size = self._deployment.recording_size()
            self.peak_size = max(self.peak_size, size)
            if self.elapsed() // 60 > self._minutes:
                self._minutes += 1
                print(
                    f"{self._minutes:3} min  {name:12}  {self._load.did['orders']:6,} orders"
                    f"  {self._load.did['questions']:5,} runs"
                    f"  {sum(self._backend.events.values()):7,} events arrived"
                    f"  {self._backend.totals(*accounts.DROPPED).total():5,} items dropped"
                    f"  memory {memory / MB:.1f} MB  recording {size / MB:.1f} MB",
                    flush=True,
                )


def go_through_phases(watch, backend, seconds):
    """Returns how many items had been dropped when the long outage began."""
    window = seconds / 12
    watch.phase("warm-up", window)
    watch.phase("early", window)
    with backend.refusing():
        watch.phase("brief outage", BRIEF_OUTAGE)
    watch.phase("recovery", max(window, RECOVERY))
    dropped = backend.totals(*accounts.DROPPED).total()
    with backend.closed():
        watch.phase("long outage", LONG_OUTAGE)
    watch.phase("recovery", max(seconds / 2 - watch.elapsed(), RECOVERY))
    watch.phase("middle", window)
    watch.phase("steady", seconds - window - watch.elapsed())
    watch.phase("last", window)
    return dropped


def soak(folder, minutes):
    """Returns a row for each check: its name, its figures, and whether it passed."""
    backend, out_max = Backend(), minutes * OUT_MAX_A_MINUTE
    with redis_server() as redis_url, Model() as model:
        deployment = Deployment(folder, out_max, backend.url, redis_url, model.env)
        load = Load(deployment.port)
        with deployment.running():
            with load.running():
                watch = Watch(deployment, backend, load)
                dropped = go_through_phases(watch, backend, minutes * 60)
            jobs = deployment.finish_jobs()
        truth = accounts.what_happened(deployment, load.did, model, jobs)
    return [
        *watch.usage.rows(),
        *accounts.delivery_rows(truth, backend, dropped),
        *accounts.metric_rows(truth, backend),
        *accounts.recording_rows(truth, deployment.report(), watch.peak_size, out_max),
    ]


@click.command(help=__doc__)
@click.option("--minutes", type=click.IntRange(min=5), default=60)
def main(minutes):
    folder = Path(tempfile.mkdtemp(prefix="otelhooks-soak-"))
    print(f"Logs and recording: {folder} (kept if a check fails)", flush=True)
    rows = soak(folder, minutes)
    print(f"\n{'':38}early   mid  last")
    for name, figures, passed in rows:
        print(f"{'ok' if passed else 'FAIL':6}{name:32}{figures}")
    if not all(passed for *_, passed in rows):
        sys.exit(1)
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
