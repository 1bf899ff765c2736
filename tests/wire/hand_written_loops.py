"""Loops that ask the guards by themselves. They need their own module, since we look in it."""

import otelhooks


def with_decide(calls_in_answer):
    return [
        otelhooks.decide("before_tool", {"tool_name": c.function.name}).decision
        for c in calls_in_answer()
    ]


def forgetting_to_ask(loop):
    return loop()


def by_decide(**given):
    call = {"tool_name": "wipe", "tool_input": given}
    return otelhooks.decide("before_tool", call).data.tool_input


def by_operation(**given):
    with otelhooks.operation("tool", name="wipe", tool_input=given) as call:
        return call.data.tool_input
