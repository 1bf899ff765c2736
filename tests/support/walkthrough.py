"""Follow a page of the manual as a reader would: run its commands and make its edits."""

import re
import shlex
from typing import NamedTuple

from tests.support.programs import ROOT, packages

_BLOCK = re.compile(r"^```(\w+)\n(.*?)^```\n(?:```console\n(.*?)^```\n)?", re.M | re.S)
_TIME = re.compile(r"\b[\d.,]+ [num]?s\b|-\d+%")


class Step(NamedTuple):
    language: str
    text: str
    shown: str | None
    """The output that the page shows for it."""
    file: str | None
    """The last Python file that the page named before it."""


def steps(page):
    text = (ROOT / page).read_text()
    return [
        Step(*block.groups(), [None, *re.findall(r"`(\w+\.py)`", text[: block.start()])][-1])
        for block in _BLOCK.finditer(text)
    ]


def assert_shows(shown, printed):
    """They may differ in times, and so in the width of columns. A line of `...` is any lines."""

    def lines(output):
        return [" ".join(_TIME.sub("TIME", line).split()) + "\n" for line in output.splitlines()]

    pattern = "".join("(?:.*\n)*" if at == "...\n" else re.escape(at) for at in lines(shown))
    assert re.fullmatch(pattern, "".join(lines(printed))), f"{shown}\nis not what ran:\n{printed}"


class Reader:
    """Someone at a shell in a stand-in for a clone, with the demo's environment active."""

    def __init__(self, programs):
        self._programs = programs
        self.folder = programs.folder
        (self.folder / "examples").symlink_to(ROOT / "examples")
        programs.env["PATH"] = f"{packages('demo')}/bin:{programs.env['PATH']}"
        programs.env["OTELHOOKS_SLOW_MS"] = "200"  # A busy machine may pause any hook for 100 ms.

    def follow(self, step):
        {"sh": self._run, "python": self._save, "diff": self._edit}[step.language](step)

    def _run(self, step):
        script = f"exec 3>&2 2>&1\ncd {shlex.quote(str(self.folder))}\n{step.text}pwd >&3"
        done = self._programs.command("sh", "-ec", script)
        self.folder = self._programs.folder / done.stderr.strip()
        assert_shows(step.shown or "", done.stdout)

    def _save(self, step):
        (self.folder / step.file).write_text(step.text)

    def _edit(self, step):
        def without(mark):
            return "".join(line[1:] for line in step.text.splitlines(True) if line[0] != mark)

        file = self.folder / step.file
        source = file.read_text()
        assert source.count(without("+")) == 1, f"{step.file} lacks the lines that the page changes"
        file.write_text(source.replace(without("+"), without("-")))
