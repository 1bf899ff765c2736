"""For `make test-newest`, which tests a copy of the checkout with its libraries' pins lifted.

newest.py unpin COPY GROUP...   lifts the copy's pins, except in these dependency groups
newest.py compare COPY          prints each pin that was passed there, and by which version
"""

import re
import sys
import tomllib
from importlib.metadata import distributions
from pathlib import Path

import tomli_w
from packaging.requirements import Requirement

PROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())
GROUPS = PROJECT["dependency-groups"]
IN_THE_MAIN_ENVIRONMENT = ("dev", "test", "praisonai")
PIN = re.compile("==|~=")


def unpin(copy, *kept):
    """Each pin becomes a floor, so that a conflict is never solved with an older release."""
    lifted = {
        group: [PIN.sub(">=", line, count=1) if is_pinned(line) else line for line in lines]
        for group, lines in GROUPS.items()
        if group not in kept
    }
    project = PROJECT | {"dependency-groups": GROUPS | lifted}
    Path(copy, "pyproject.toml").write_text(tomli_w.dumps(project))


def compare(copy):
    for group, lines in GROUPS.items():
        folder = Path(copy, ".venv" if group in IN_THE_MAIN_ENVIRONMENT else f".venvs/{group}")
        site_packages = next(folder.glob("lib/python*/site-packages"), folder)
        for pin in map(Requirement, filter(is_pinned, lines)):
            for found in distributions(name=pin.name, path=[str(site_packages)]):
                if found.version not in pin.specifier:
                    print(f"{group}: {pin} -> {found.version}")


def is_pinned(line):
    return isinstance(line, str) and PIN.search(line.partition(";")[0])


if __name__ == "__main__":
    {"unpin": unpin, "compare": compare}[sys.argv[1]](*sys.argv[2:])
