from praisonaiagents import Agent


def add(a: int, b: int) -> str:
    """Add two numbers."""
    print(f"add ran with {a} {b}\n", end="")  # One write: tools may run side by side.
    return f"private {a + b}"


def crash(why: str) -> str:
    """Fail."""
    raise ValueError(why)


def make(name="helper", llm="scripted", **options):
    return Agent(name=name, instructions="private", llm=llm, tools=[add, crash], **options)


ADD = 'private: use add {"a": 1, "b": 2}'
