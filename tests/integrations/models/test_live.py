"""Live sessions and batches, with real clients. The programs in `live/` have the cases."""

import json
from pathlib import Path

import pytest

FOLDER = Path(__file__).with_name("live")


@pytest.mark.parametrize("kind", sorted(file.stem[5:] for file in FOLDER.glob("with_*.py")))
def test_guards_hold_and_tokens_count(kind, programs):
    programs.use("agents")
    done = programs.command(programs.interpreter, FOLDER / f"with_{kind}.py")
    results = json.loads(done.stdout.partition("FAILURES ")[2])
    failures = [f"{case}\n{failure}" for case, failure in results.items() if failure]
    assert results
    assert not failures, "\n".join(failures)
