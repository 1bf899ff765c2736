"""A program that fires numbered events, and exits when the test lets it."""

from tests.support.programs import OTELHOOKS, UNTIL_STDIN_CLOSES

FIRES = f"""
    import otelhooks, select, sys
    otelhooks.add_hook("a.b", id)
    for number in range(int(sys.argv[1])):
        otelhooks.fire_hook("a.b", dict(number=number))
    print("fired")
    {UNTIL_STDIN_CLOSES}
"""


def numbers(receiver):
    return sorted(event.data["number"] for event in receiver.events("a.b"))


def start(programs, source, *args, env):
    process = programs.start(*OTELHOOKS, "run", programs.write(source), *args, env=env)
    assert process.stdout.readline() == "fired\n"
    return process


def finish(process):
    """Let it exit. Returns what it said on stderr."""
    _, stderr = process.communicate()
    assert process.returncode == 0
    return stderr
