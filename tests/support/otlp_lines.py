"""Recordings written by hand, for tests that need exact times."""

import json
from itertools import count

START = 1_800_000_000 * 10**9
MS = 10**6
_ids = count(1)


def attributes(values):
    kinds = {str: "stringValue", bool: "boolValue", int: "intValue", float: "doubleValue"}
    return [{"key": key, "value": {kinds[type(v)]: v}} for key, v in values.items()]


def span(name, start, end, said=None, parent=None, events=()):
    """Times are in milliseconds. It is in its parent's trace, or a new one."""
    return {
        "traceId": parent["traceId"] if parent else f"{next(_ids):032x}",
        "spanId": f"{next(_ids):016x}",
        "parentSpanId": parent["spanId"] if parent else "",
        "name": name,
        "startTimeUnixNano": str(START + round(start * MS)),
        "endTimeUnixNano": str(START + round(end * MS)),
        "attributes": attributes(said or {}),
        "events": list(events),
    }


def hook(name, start, end, parent=None, **more):
    said = {"subscriber": name, "event": "a.b", "outcome": "allow", **more}
    return span(f"hook {name}", start, end, {f"otelhooks.{k}": v for k, v in said.items()}, parent)


def work(operation, name, start, end, parent=None, run="run", tokens=None):
    """One of our operations; or without a `run`, another library's."""
    subject = {"invoke_agent": "agent.name", "chat": "request.model", "execute_tool": "tool.name"}
    said = {"gen_ai.operation.name": operation, f"gen_ai.{subject[operation]}": name}
    if run:
        said |= {"otelhooks.source": "program", "otelhooks.data.run_id": run}
    if tokens:
        said |= {"gen_ai.usage.input_tokens": tokens[0], "gen_ai.usage.output_tokens": tokens[1]}
    return span(f"{operation} {name}", start, end, said, parent)


def emitted(name, at, **data):
    said = {"otelhooks.event": name, "otelhooks.source": "program"}
    said |= {f"otelhooks.data.{field}": value for field, value in data.items()}
    time = str(START + round(at * MS))
    event = {"name": f"otelhooks.{name}", "timeUnixNano": time, "attributes": attributes(said)}
    return span(f"emit {name}", at, at, events=[event])


def write(file, *spans):
    """Add one line."""
    file.parent.mkdir(exist_ok=True)
    with file.open("a") as out:
        print(json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}), file=out)
