"""A program with some of everything. It prints what it really did, as JSON."""

import json
import threading
import time
from collections import Counter
from contextlib import suppress

from otelhooks import HookDenied, HookResult, add_hook, fire_hook, operation, tool

did = Counter()
hanging = threading.Event()


@add_hook("before_tool", matcher="refund", name="refund policy")
def policy(call):
    did["policy"] += 1
    if call.tool_input["order"] % 5 == 2:
        did["denials"] += 1
        return HookResult.deny("over the limit")
    return None


@add_hook("after_tool", matcher="look_up", name="audit")
def audit(call):
    did["audit"] += 1
    if call.tool_input["order"] == 3:
        time.sleep(0.3)


@add_hook("shop.closed", name="goodbye")
def goodbye(event):
    hanging.set()
    threading.Event().wait()


@tool
def look_up(order):
    did["look_up"] += 1


@tool
def refund(order):
    if order % 10 == 9:
        did["failures"] += 1
        raise TimeoutError


def move(order, old, new):
    fire_hook("kanban_task_moved", {"task_id": order, "from_status": old, "to_status": new})


def serve(order):
    with operation("job", name="serve", job_id=f"job-{order}"), operation("agent", name="clerk"):
        with operation("llm", model="gpt-4o") as chat:
            chat.set(input_tokens=100 + order, output_tokens=order)
            did.update(runs=1, tokens_in=100 + order, tokens_out=order)
        look_up(order)
        with suppress(HookDenied):
            refund(order)


for order in range(70):
    fire_hook("kanban_task_created", {"task_id": order, "status": "open"})
    move(order, "open", "review")
    with suppress(TimeoutError):
        serve(order)
    if order != 62:
        move(order, "review", "done")

threading.Thread(target=fire_hook, args=["shop.closed"], daemon=True).start()
hanging.wait()
time.sleep(1.1)  # Long enough for task 62 to be stuck.
print(json.dumps(did))
