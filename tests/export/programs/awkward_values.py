"""Exports values that would each lose their whole batch if they were sent as they are."""

import otelhooks


class Unprintable(Exception):
    def __str__(self):
        raise RuntimeError


def fail(event):
    raise Unprintable() if event.extra["number"] % 2 else ValueError("\ud800")


cycle, deep = [], {}
cycle.append(cycle)
for _ in range(5000):
    deep = {"in": deep}
values = ["\ud800", cycle, Unprintable(), 2**70, float("nan"), "x" * 10**7, deep]
otelhooks.add_hook("a.b", fail, name="\udfff")
for number, value in enumerate(values * 80):
    otelhooks.fire_hook("a.b", {"number": number, "value": value, "\ud800": value})
with otelhooks.operation("tool", name="\ud800", arguments={"\ud800": values}):
    otelhooks.fire_hook("a.\ud800")
