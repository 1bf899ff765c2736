import os
import pty
import subprocess
import sys

import pytest

from examples.scripted_model import scripted_model
from tests.support.programs import ROOT

EXAMPLE = ROOT / "examples" / "guarded_agent.py"


def test_each_guard_does_its_job_and_is_in_the_trace(programs, receiver):
    lines = programs.otelhooks("run", EXAMPLE, env=receiver.env).stdout.splitlines()
    assert lines[2:] == [
        "find_order: denied: at most 2 lookups a minute",
        "delete_order: denied: orders are never deleted",
        "refund_order: denied: There is no terminal at which to ask: Refund order A1?",
        "I did what I could about: Refund order A1 to card [card]",
    ]
    assert len({span.trace_id for span in receiver.spans()}) == 1
    deciders = [
        s.attributes.get("otelhooks.decided_by", "") for s in receiver.spans("execute_tool")
    ]
    assert [name.rpartition(".")[2] for name in deciders] == [
        *["", ""],
        *["rate_limit", "tool_policy", "ask_at_terminal"],
    ]
    tokens = [span.attributes["gen_ai.usage.input_tokens"] for span in receiver.spans("chat")]
    assert tokens == [20, 100, 160]
    # With its space, as four digits alone turn up in a random id now and then.
    assert b"4111 1111" not in receiver.raw() and b"kettle" not in receiver.raw()


@pytest.mark.parametrize(("typed", "result"), [(b"y\n", "refunded"), (b"\n", "Refused")])
def test_the_refund_is_approved_at_a_terminal_on_another_endpoint(programs, typed, result):
    def reply(messages):
        return [("refund_order", {"order": "\x1b[2J"})] if len(messages) == 1 else "Done"

    keyboard, terminal = pty.openpty()
    os.write(keyboard, typed)
    with scripted_model(reply) as url:
        env = {**programs.env, "MODEL_URL": url}
        ran = subprocess.run(
            [sys.executable, EXAMPLE], stdin=terminal, env=env, capture_output=True, text=True
        )
    os.close(keyboard)
    os.close(terminal)
    assert ran.stderr == "Refund order \\x1b[2J? [y/N] "
    assert result in ran.stdout
