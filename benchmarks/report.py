"""`otelhooks view` on a million spans, beside `json.loads` over the same lines."""

import os
import random
import re
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote
from urllib.request import ProxyHandler, build_opener

from benchmarks.timing import best, show

SPANS = 1_000_000
OTELHOOKS = [sys.executable, "-m", "otelhooks"]
TRAFFIC = Path(__file__).parents[1] / "examples" / "traffic.py"

MOVES = """
import otelhooks, sys
for number in range(int(sys.argv[1])):
    otelhooks.add_hook("kanban_task_moved", lambda event: None, name=f"subscriber{number}")
for number in range(2000):
    move = {"task_id": number, "from_status": "a", "to_status": "b"}
    otelhooks.fire_hook("kanban_task_moved", move)
"""
ONE_EVENT = """
import otelhooks, sys
for line in sys.stdin:
    otelhooks.fire_hook(line.strip())
"""
LOADS = "import gc, json, sys; gc.disable()\nfor line in open(sys.argv[1], 'rb'): json.loads(line)"

# What differs from one copy of the sample to the next: seconds, task numbers and ids.
VARYING = re.compile(
    r'(?<=UnixNano":")(?P<second>\d{10})|(?<=task_id","value":\{"intValue":")(?P<task>\d+)'
    r'|(?<=")(?P<id>[0-9a-f]{8})(?=[0-9a-f]{8}"|[0-9a-f]{24}")'
)


def enlarge(sample, folder, spans):
    """Repeat a real recording, metrics and all, as one long run that ends now."""
    text = next(sample.iterdir()).read_text()
    found = [(match.lastgroup, match[0]) for match in VARYING.finditer(text)]
    pieces = [""] * (2 * len(found) + 1)
    pieces[::2] = VARYING.split(text)[::4]
    seconds = [int(value) for kind, value in found if kind == "second"]
    length, rounds = max(seconds) - min(seconds) + 1, round(spans / text.count('"parentSpanId"'))
    chance = random.Random(0)
    folder.mkdir()
    with (folder / "big.jsonl").open("w") as out:
        for number in range(rounds):
            shifts = {"second": (number - rounds) * length, "task": number * 10_000}
            new = {
                (kind, old): f"{chance.getrandbits(32):08x}"
                if kind == "id"
                else str(int(old) + shifts[kind])
                for kind, old in sorted(set(found))
            }
            pieces[1::2] = [new[each] for each in found]
            out.write("".join(pieces))
    return folder


def timed(work, *arguments, **options):
    began = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - began


def get(url, address):
    with build_opener(ProxyHandler({})).open(f"{url}page?at={quote(address)}") as reply:
        return reply.read().decode()


def megabytes(pid):
    """Of a process and its children, now."""
    with suppress(OSError, TypeError):  # It has just ended.
        own = int(re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1000
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        return own + sum(map(megabytes, children))
    return 0


@contextmanager
def first_view(folder):
    """Yields its address, how long the overview took with no index, and its memory as it goes."""
    with tempfile.TemporaryDirectory() as cache:
        began, command = time.perf_counter(), [*OTELHOOKS, "view", folder, "--no-open"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
        view, sizes = (
            subprocess.Popen(command, env={**os.environ, "XDG_CACHE_HOME": cache}, **pipes),
            [],
        )

        def watch():
            while view.poll() is None:
                sizes.append(megabytes(view.pid))
                time.sleep(0.1)

        threading.Thread(target=watch).start()
        with view:
            try:
                url = view.stdout.readline().strip()
                get(url, "/")
                yield url, time.perf_counter() - began, sizes
            finally:
                view.terminate()  # A job in the background ignores SIGINT.


def lookups(url):
    """The time of each kind of page that the tabs lead to, searched and narrowed too."""
    tabs = ["/", "/subscribers", "/runs", "/tools", "/denials", "/board", "/jobs", "/events"]
    queue = [
        tab + narrowing
        for tab in tabs
        for narrowing in ("", "?since=10m", "?since=2h&until=1m", "?q=62")
    ]
    times, kinds = {}, set()
    for address in queue:
        (times[address],) = best(lambda at=address: timed(get, url, at), rounds=3)
        for link in re.findall(r'href="#([^"]+)"', get(url, address)):
            link = link.replace("&amp;", "&")
            kind = (link.partition("?")[0], *re.findall(r"(?:kind|order)=[^&]+", link))
            if kind not in kinds:
                kinds.add(kind)
                queue.append(link)
    return times


def compare(title, *program, source=None):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        record = [*OTELHOOKS, "run", "--out", folder / "sample", *program]
        subprocess.run(record, input=source, text=True, capture_output=True, check=True)
        with first_view(enlarge(folder / "sample", folder / "tenth", SPANS // 10)) as (_, tenth, _):
            big = enlarge(folder / "sample", folder / "big", SPANS) / "big.jsonl"
        loads = timed(subprocess.run, [sys.executable, "-c", LOADS, big], check=True)
        with first_view(big.parent) as (url, first, sizes):
            times = lookups(url)
            delay = max(until_shown(url, big.parent))
        print(f"view on a million spans of {title} ({big.stat().st_size / 1e6:,.0f} MB):")
    show("  the first view", first, "json.loads", loads, must=3)
    show("  the first view", first, "a tenth of it", tenth, must=10)
    slowest = max(times, key=times.get)
    print(f"  the slowest of {len(times)} lookups: {times[slowest] * 1000:.0f} ms, ", end="")
    print(f"{times[slowest] / loads:.4f}x json.loads (must 0.02), for {slowest}")
    print(f"  at most {max(sizes):.0f} MB (must 300); a new event within {delay:.1f} s (must 3)")


def until_shown(url, folder):
    """For each of a few events, the time from firing it until a page that polls as ours has it."""
    command = [*OTELHOOKS, "run", "--out", folder, "--", sys.executable, "-c", ONE_EVENT]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as program:
        for number in range(5):
            began = time.perf_counter()
            print(event := f"new.event{number}", file=program.stdin, flush=True)
            while event not in get(url, "/events"):
                time.sleep(0.7)
            yield time.perf_counter() - began


if __name__ == "__main__":
    compare("events with four subscribers", "-", "4", source=MOVES)
    compare("events, each about another task", "-", "0", source=MOVES)
    compare("agents, jobs and a board", TRAFFIC, "10")
