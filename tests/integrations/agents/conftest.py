import textwrap
from pathlib import Path

import pytest

from otelhooks.testing.contracts.agent_runs import run_agent

FRAMEWORKS = Path(__file__).with_name("frameworks")


@pytest.fixture
def play(programs, model, receiver):
    """Run a framework's driver on each (way, prompt), after the source in `before`."""

    def run(framework, prompts, mode="watched", *, environment=None, before=""):
        programs.use(environment or ("crewai" if framework == "crewai" else "agents"))
        programs.env["PYTHONPATH"] = str(FRAMEWORKS)
        source = f"{textwrap.dedent(before)}\nfrom with_{framework} import *"
        driver = programs.folder / programs.write(source, "driver.py")
        return run_agent(programs, driver, prompts, mode, model, receiver)

    return run
