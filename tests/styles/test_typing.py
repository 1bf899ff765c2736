import sys
from pathlib import Path

import pytest

from tests.support.programs import ROOT

PROGRAMS = Path(__file__).with_name("programs")


@pytest.mark.parametrize("name", ["typed_subscribers.py", "typed_settings_and_rules.py"])
def test_a_users_program_passes_strict_mypy(programs, name):
    """Strict mode also fails on an `ignore` that is not needed, so those lines must be errors."""
    command = [sys.executable, "-m", "mypy", "--strict", f"--cache-dir={ROOT}/.mypy_cache"]
    result = programs.command(
        *command, programs.write((PROGRAMS / name).read_text()), env={"MYPYPATH": str(ROOT)}
    )
    assert "Success" in result.stdout
