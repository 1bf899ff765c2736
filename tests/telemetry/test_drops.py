"""Each documented item and reason of `otelhooks.dropped`, brought about in a real process."""

import re
import textwrap

import pytest

from tests.support.programs import ROOT
from tests.support.receiver import Answer, Receiver
from tests.telemetry.drops import AFTER_SHUTDOWN, DROPS, PRELUDE, PROVOKED_BY


@pytest.mark.parametrize("drop", PROVOKED_BY, ids="-".join)
def test_the_backend_is_told_of_each_kind_of_drop(programs, drop):
    source, refused, env = PROVOKED_BY[drop]
    source = textwrap.dedent(PRELUDE) + textwrap.dedent(source)
    with Receiver(takes={"traces", "logs", "metrics"} - {refused}) as receiver:
        if drop[1] == "rejected":
            receiver.answer = lambda signal, _: Answer(rejected=int(signal == "metrics"))
        programs.run(source, env=receiver.env | env)
    assert drop in receiver.dropped()


def test_what_ends_after_shutdown_is_in_the_warning_at_exit(programs, receiver):
    source = 'late = tracer.start_span("late"); otelhooks.shutdown(); late.end()'
    stderr = programs.run(textwrap.dedent(PRELUDE) + source, env=receiver.env).stderr
    assert "not exported: 1 {} ({}).".format(*AFTER_SHUTDOWN) in stderr


def test_these_are_the_documented_items_and_reasons():
    page = (ROOT / "docs/reference/telemetry.md").read_text()
    table = page.partition("## Drops")[2].partition("\n## ")[0]
    cells = [row.split("|")[1:3] for row in table.splitlines()]
    documented = {word for row in cells for word in re.findall(r"`(\w+)`", " ".join(row))}
    assert documented == {word for drop in DROPS for word in drop}
