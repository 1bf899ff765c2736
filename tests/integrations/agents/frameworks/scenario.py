"""What the programs in this folder share. None of them imports otelhooks.

Each builds an agent "forecaster" with the tools `weather` and `ask_scout`, and these hooks of its
framework's own: `slow_hook`, `deny_hook`, and the middleware `quick_hook` if it has middleware.
"""

import asyncio
import atexit
import gc
import inspect
import json
import sys
import time

atexit.register(gc.freeze)  # Python's last garbage collection would take a second.

SCOUTS_TASK = 'use weather {"city": "Oslo"}'
_ran = []


def forecast(city):
    _ran.append(city)
    if city == "Faraway":
        time.sleep(0.4)
    return f"private sun in {city}"


def dawdle(city):
    if city == "Faraway":
        time.sleep(0.25)


def play(**ways):
    """Asks each [way, prompt] of the command line, and prints the answer and the tools that ran."""
    for way, prompt in json.loads(sys.argv[1]):
        try:
            answer = ways[way](prompt)
            answer = asyncio.run(answer) if inspect.iscoroutine(answer) else answer
        except Exception as error:
            answer = f"{type(error).__name__}: {error}"
        # In one write, since CrewAI prints from other threads.
        sys.stdout.write(f"ANSWER {json.dumps([str(answer).strip(), sorted(_ran)])}\n")
        _ran.clear()
