"""Live sessions and batches, with real clients. The programs in `live/` have the cases."""

from pathlib import Path

import pytest

from tests.support.cases import check_cases

FOLDER = Path(__file__).with_name("live")


@pytest.mark.parametrize("kind", sorted(file.stem[5:] for file in FOLDER.glob("with_*.py")))
def test_guards_hold_and_tokens_count(kind, programs):
    programs.use("agents")
    check_cases(programs, FOLDER / f"with_{kind}.py")
