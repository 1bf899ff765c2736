"""Runs each of a framework's model classes, allowed and denied, and prints what became of it."""

import asyncio
import atexit
import gc
import inspect
import json
import logging
import sys

import otelhooks

atexit.register(gc.freeze)  # Python's last garbage collection would take a second.


def check(ways):
    asked, warnings, outcomes = [], [], {}
    logging.getLogger("otelhooks").addFilter(lambda record: warnings.append(record.getMessage()))

    def before(request):
        asked.append(request.prompt)
        return "unsent" not in request.prompt

    otelhooks.add_hook("before_llm", before)
    otelhooks.add_hook("after_llm", lambda request: "withheld" not in request.prompt)
    for name, way in ways.items():
        for case in ("allowed", "unsent", "withheld"):
            prompt = f"<{name} {case}>"
            try:
                if inspect.iscoroutine(running := way(prompt)):
                    asyncio.run(running)
                ending = "answered"
            except Exception as error:
                ending = "denied" if isinstance(error, otelhooks.HookDenied) else repr(error)
            outcomes[prompt] = ending, len(asked), list(warnings)
            asked.clear()
            warnings.clear()
    sys.stdout.write(f"\nOUTCOMES {json.dumps(outcomes)}\n")
