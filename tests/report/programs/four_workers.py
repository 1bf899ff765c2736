"""Four processes, each with 100 runs. A guard denies a quarter of the tools, and one crashes."""

import contextlib
import multiprocessing

from otelhooks import HookDenied, HookResult, add_hook, flush, operation

add_hook("before_tool", lambda call: HookResult.deny("no"), name="denies", matcher="rm")
add_hook("before_tool", lambda call: {}["x"], name="crashes", matcher="mv")


def work():
    for n in range(100):
        with operation("job", name="j"), operation("agent", name="a"):
            with operation("llm", model="m") as chat:
                chat.set(input_tokens=10, output_tokens=3)
            name = ["rm", "mv", "ls", "ls"][n % 4]
            with contextlib.suppress(HookDenied), operation("tool", name=name):
                pass
        if n % 5 == 0:
            flush()


children = [multiprocessing.get_context("fork").Process(target=work) for _ in range(3)]
for child in children:
    child.start()
work()
for child in children:
    child.join()
