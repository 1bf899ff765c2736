"""`otelhooks report` on a million spans, beside `json.loads` over the same lines."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.timing import best

SPANS = 1_000_000

RECORD = """
import otelhooks, sys
for number in range(int(sys.argv[1])):
    otelhooks.add_hook("kanban_task_moved", lambda event: None, name=f"subscriber{number}")
for number in range(2000):
    move = {"task_id": number, "from_status": "a", "to_status": "b"}
    otelhooks.fire_hook("kanban_task_moved", move)
"""
LOADS = "import gc, json, sys; gc.disable()\nfor line in open(sys.argv[1], 'rb'): json.loads(line)"


def enlarge(sample, file):
    """Repeat a real recording's spans, each round at a later time and with other task ids."""
    lines = [line for line in sample.read_text().splitlines() if line.startswith('{"resourceSpans')]
    each_round = sum(line.count('"spanId"') for line in lines)
    epoch = str(time.time_ns())[:4]
    with file.open("w") as out:
        for number in range(SPANS // each_round):
            for line in lines:
                line = line.replace(f'UnixNano":"{epoch}', f'UnixNano":"{int(epoch) + number}')
                task = 'task_id","value":{"intValue":"'
                out.write(line.replace(task, f"{task}{number + 1}0000") + "\n")


def measure(*arguments):
    began = time.perf_counter()
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.PIPE)
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return time.perf_counter() - began, usage.ru_maxrss / 1024, output


def compare(subscribers):
    with tempfile.TemporaryDirectory() as folder:
        sample, big = Path(folder, "sample"), Path(folder, "big.jsonl")
        run = [sys.executable, "-m", "otelhooks", "run", "--out", sample, "-", subscribers]
        subprocess.run(run, input=RECORD, text=True, stderr=subprocess.DEVNULL, check=True)
        enlarge(next(sample.iterdir()), big)
        (loads, _, _), (seconds, megabytes, output) = best(
            lambda: measure("-c", LOADS, big),
            lambda: measure("-m", "otelhooks", "report", big, "--json"),
            rounds=3,
        )
        spans, size = json.loads(output)["spans"], big.stat().st_size / 1e6
    print(f"report on {spans:,} spans ({size:.0f} MB), {subscribers} subscribers to an event:")
    print(f"  {seconds:.1f} s, {seconds / loads:.2f}x json.loads, in {megabytes:.0f} MB of memory")


if __name__ == "__main__":
    compare("4")
    compare("0")  # Every span has an event, each about another task.
