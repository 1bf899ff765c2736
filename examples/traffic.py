"""Keeps agents, a board and jobs busy, with a few denials, failures and slow subscribers.

    otelhooks run examples/traffic.py SECONDS

Models and tools are only sleeps, so it needs nothing but otelhooks.
"""

import asyncio
import itertools
import random
import sys
import time
from contextlib import suppress

from otelhooks import HookDenied, HookResult, add_hook, operation, patch_jobs, patch_kanban, tool

jitter = random.Random(0).uniform


class Board:
    def __init__(self):
        self.statuses = {}

    def get_task(self, task_id):
        return self.statuses.get(task_id)

    def create_task(self, task_id):
        self.statuses[task_id] = "ready"

    def move_task(self, task_id, status):
        self.statuses[task_id] = status


class Workers:
    def __init__(self):
        self.free = asyncio.Semaphore(3)

    def submit(self, function, *args):
        async def when_free():
            async with self.free:
                await function(*args)

        return asyncio.create_task(when_free())


patch_kanban(Board)
patch_jobs(Workers)
board = Board()


@add_hook("before_tool", matcher="publish", name="publishing policy")
def publishing_policy(call):
    return HookResult.deny("not reviewed yet") if call.tool_input["task"] % 5 == 2 else None


@add_hook("after_tool", matcher="search", name="scan for secrets")
async def scan_for_secrets(call):
    await asyncio.sleep(0.3 if call.tool_input["task"] % 5 == 2 else 0.005)


@add_hook("kanban_task_done", name="notify chat")
def notify_chat(event):
    if event.task_id % 7 == 1:
        raise ConnectionError("the chat server is down")


@tool
async def search(task):
    await asyncio.sleep(jitter(0.02, 0.08))


@tool
async def publish(task):
    await asyncio.sleep(jitter(0.02, 0.05))
    if task % 6 == 3:
        raise TimeoutError("the site did not answer")


async def think(model):
    async with operation("llm", model=model, provider="scripted") as chat:
        await asyncio.sleep(jitter(0.05, 0.15))
        chat.set(input_tokens=int(jitter(200, 2000)), output_tokens=int(jitter(20, 300)))


async def write_post(task):
    board.move_task(task, "running")
    try:
        async with operation("agent", name="writer"):
            await think("small")
            await search(task)
            await think("large")
            await publish(task)
    except HookDenied:
        board.move_task(task, "blocked")
    except TimeoutError:
        board.move_task(task, "failed")
        raise
    else:
        board.move_task(task, "done")


async def main(seconds):
    workers, until = Workers(), time.monotonic() + seconds
    for first in itertools.takewhile(lambda _: time.monotonic() < until, itertools.count(0, 5)):
        jobs = []
        for task in range(first, first + 5):
            board.create_task(task)
            jobs.append(workers.submit(write_post, task))
        await asyncio.gather(*jobs, return_exceptions=True)
    print(f"{len(board.statuses)} tasks")


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        asyncio.run(main(float(sys.argv[1]) if sys.argv[1:] else 60))
