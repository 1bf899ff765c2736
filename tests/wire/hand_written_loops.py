"""Loops that ask the guards by themselves. They need their own module, since we look in it."""

import otelhooks


def with_decide(calls_in_answer):
    return [
        otelhooks.decide("before_tool", {"tool_name": c.function.name}).decision
        for c in calls_in_answer()
    ]


def forgetting_to_ask(loop):
    return loop()
