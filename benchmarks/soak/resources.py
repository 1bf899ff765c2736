"""Each process's memory, threads and descriptors, and whether they stayed flat."""

from collections import defaultdict
from statistics import median
from typing import NamedTuple

MB = 10**6
NOISE = 2 * MB
"""What memory may gain from the middle window to the last, beside what the caches explain."""
BOUNDED = 40 * MB
"""What it may gain in all: full caches, and the pages that an outage's backlog has touched."""
CACHED_ORDERS = 10_000
"""A process remembers this many tasks and jobs: see `MAX_TASKS` in otelhooks/telemetry/metrics."""
BYTES_PER_CACHED_ORDER = 1200
PASSING_THREADS = 1
"""The thread that watches for slow calls ends in a lull, which only some windows have."""
POOLED_DESCRIPTORS = 2
"""Celery's pool opens one more connection the first time that two threads submit at once."""


class Sample(NamedTuple):
    memory: int
    threads: int
    descriptors: int
    orders: int


class Usage:
    def __init__(self):
        self._samples = defaultdict(lambda: defaultdict(list))
        """By process, and then by the phase of the run."""

    def sample(self, phase, deployment):
        """Returns the memory of all the processes."""
        total = 0
        for name, process in deployment.processes():
            memory, orders = _own_memory(process), deployment.orders_handled_by(process.pid)
            now = Sample(memory, process.num_threads(), process.num_fds(), orders)
            self._samples[name][phase].append(now)
            total += memory
        return total

    def rows(self):
        for name, phases in self._samples.items():
            windows = [phases[phase] for phase in ("early", "middle", "last")]
            if not all(windows):
                yield name, "did not live through the run", False
                continue
            everything = [sample for samples in phases.values() for sample in samples]
            peak = Sample(*map(max, zip(*everything, strict=True)))
            early, middle, last = map(_level, windows)
            cached = min(last.orders, CACHED_ORDERS) - min(middle.orders, CACHED_ORDERS)
            allowed, gained = NOISE + cached * BYTES_PER_CACHED_ORDER, last.memory - middle.memory
            memory = " ".join(f"{each.memory / MB:5.1f}" for each in (early, middle, last))
            yield (
                f"{name}: MB",
                f"{memory}, peak {peak.memory / MB:5.1f}; since the middle {gained / MB:+.1f}"
                f" of {allowed / MB:.1f} allowed; {last.orders:,.0f} orders",
                gained <= allowed and last.memory - early.memory <= BOUNDED,
            )
            for what, slack in (("threads", PASSING_THREADS), ("descriptors", POOLED_DESCRIPTORS)):
                first, second, third, most = (getattr(s, what) for s in (early, middle, last, peak))
                figures = f"{first:5} {second:5} {third:5}, peak {most:5}"
                yield f"  {what}", figures, third <= first + slack


def _level(window):
    """Threads and descriptors come and go with each request, but a leak raises their floor."""
    memory, threads, descriptors, orders = zip(*window, strict=True)
    return Sample(median(memory), min(threads), min(descriptors), median(orders))


def _own_memory(process):
    """Leaves out the pages of files. The kernel may take those back, which would hide a leak."""
    memory = process.memory_info()
    return memory.rss - memory.shared
