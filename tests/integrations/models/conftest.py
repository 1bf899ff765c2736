"""Plays a program of `routes/`, and sets what its caller saw beside what the servers saw."""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support.model import Model
from tests.support.programs import Programs
from tests.support.receiver import Receiver

ROUTES = Path(__file__).with_name("routes")
LIBRARIES = sorted(file.stem.removeprefix("with_") for file in ROUTES.glob("with_*.py"))


class Case(SimpleNamespace):
    """One scenario on one route: what `harness.py` wrote down, and the requests that `arrived`."""

    @property
    def questions(self):
        """The requests that arrived, without the unchanged retries of those that failed."""
        pairs = zip([None, *self.arrived], self.arrived, strict=False)
        return [
            request
            for last, request in pairs
            if not (
                last
                and last.status != 200
                and (last.path, last.body) == (request.path, request.body)
            )
        ]

    @property
    def answered(self):
        return [request for request in self.arrived if request.status == 200]


class Played:
    def __init__(self, library, folder, *, is_plain):
        programs = Programs(folder)
        programs.use("crewai" if library == "crewai" else "agents")
        command = [ROUTES / "main.py", library, folder / "cases.json"]
        with Model() as self.model, Receiver() as self.receiver:
            programs.env |= self.model.env_of_all
            if is_plain:
                done = programs.command(programs.interpreter, *command)
            else:
                done = programs.otelhooks("run", *command, "guarded", env=self.receiver.env)
        self.warnings = [line for line in done.stderr.splitlines() if "otelhooks:" in line]
        written = json.loads(command[2].read_text())
        self._scenarios, self.cases = written["scenarios"], [Case(**c) for c in written["cases"]]
        for case in self.cases:
            case.arrived = [r for r in self.model.requests if case.tag in r.question.prompt]
        assert sum(len(case.arrived) for case in self.cases) == len(self.model.requests)

    def check(self, claim, *scenarios):
        """Call `claim` on each case of these scenarios, or of all, and report every failure."""
        assert set(scenarios) <= set(self._scenarios)
        failures = []
        for case in self.cases:
            try:
                if not scenarios or case.scenario in scenarios:
                    claim(case)
            except AssertionError as failure:
                raised = f" ({case.error}: {case.message!r})" if case.error else ""
                first, _, details = str(failure).partition("\n")
                details = "" if failures else f"\n{details}"
                failures.append(f"{case.route} / {case.scenario}: {first}{raised}{details}")
        if failures:
            pytest.fail("\n".join(failures), pytrace=False)


@pytest.fixture(scope="module", params=LIBRARIES)
def library(request):
    return request.param


@pytest.fixture(scope="module")
def played(library, tmp_path_factory):
    return Played(library, tmp_path_factory.mktemp(library), is_plain=False)


@pytest.fixture(scope="module")
def played_plainly(library, tmp_path_factory):
    return Played(library, tmp_path_factory.mktemp(library), is_plain=True)
