import contextlib

from praisonai_agent import ADD, make
from praisonaiagents import hooks


@hooks.add_hook("before_tool", matcher="add")
def refuse(event):
    return hooks.HookResult.deny("not today")


@hooks.add_hook("before_agent")
def broken(event):
    if event.agent_name == "guarded":
        raise KeyError("private")


for name, prompt in [
    ("denied", ADD),
    ("crashed", 'use crash {"why": "private"}'),
    ("refused", "refuse"),
    ("guarded", "hello"),
]:
    try:
        with contextlib.redirect_stdout(None):  # Its error panel has a random id.
            answer = make(name).chat(prompt)
        print(answer)
    except Exception as error:
        print(type(error).__name__)
stream = make("abandoned").start("one two three", stream=True)
print(next(stream))
del stream
