import os
import pty
import subprocess
import sys

PROGRAM = """
    import asyncio, otelhooks, select, sys

    otelhooks.add_hook("a.b", lambda event: otelhooks.HookResult.ask(event.question))
    otelhooks.set_approver(otelhooks.ask_at_terminal)

    async def main():
        try:
            await asyncio.wait_for(otelhooks.adecide("a.b", {"question": "First?"}), 0.05)
        except TimeoutError:
            print("timed out", flush=True)
        select.select([sys.stdin], [], [])
        print((await otelhooks.adecide("a.b", {"question": "Second?"})).decision)
        print((await otelhooks.adecide("a.b", {"question": "Third?"})).decision)

    asyncio.run(main())
"""


def test_a_prompt_that_timed_out_takes_no_later_answer_and_gives_none(programs):
    keyboard, terminal = pty.openpty()
    command = [sys.executable, programs.folder / programs.write(PROGRAM)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, stdin=terminal, text=True, **pipes) as process:
        assert process.stdout.readline() == "timed out\n"
        os.write(keyboard, b"y\n")  # Too late.
        assert process.stderr.readline() == "First? [y/N] (withdrawn)\n"
        for prompt, answer in (("Second? [y/N] ", b"n\n"), ("Third? [y/N] ", b"y\n")):
            assert process.stderr.read(len(prompt)) == prompt
            os.write(keyboard, answer)
        assert process.stdout.read() == "deny\nallow\n"
    os.close(keyboard)
    os.close(terminal)
