"""Real programs in real processes, in a folder and a home of their own."""

import os
import sys
import sysconfig
from pathlib import Path

from otelhooks.testing.harness.programs import NO_TELEMETRY, ProgramRunner

ROOT = Path(__file__).parents[2]
ENVIRONMENTS = ROOT / ".venvs"
OTELHOOKS = [sys.executable, "-m", "otelhooks"]

QUIET_LIBRARIES = {
    **NO_TELEMETRY,
    "PRAISONAI_TELEMETRY_DISABLED": "true",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LANGSMITH_TRACING": "false",
    "LOGFIRE_SEND_TO_LOGFIRE": "false",
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_DISABLE_TRACKING": "true",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "DISABLE_AUTOUPDATER": "1",
    "DISABLE_ERROR_REPORTING": "1",
    # PraisonAI counts tokens with tiktoken, which would download what LiteLLM has in this folder.
    "TIKTOKEN_CACHE_DIR": f"{sysconfig.get_path('purelib')}/litellm/litellm_core_utils/tokenizers",
}

# Not a plain read: Python sits on a signal that lands just before one, until it returns.
UNTIL_STDIN_CLOSES = "while not select.select([sys.stdin], [], [], 0.05)[0]: pass"

# For a program that imports a framework: Python's last garbage collection would take a second.
QUICK_EXIT = "import atexit, gc; atexit.register(gc.freeze)"


def packages(name):
    """The folder of an extra environment. `make test-integrations` builds them."""
    folder = ENVIRONMENTS / name
    assert folder.is_dir(), f"{folder} is missing: run make test-integrations"
    return str(folder)


class Programs(ProgramRunner):
    def __init__(self, folder):
        super().__init__(folder, os.environ)

    def use(self, environment):
        """Run from now on in a whole environment of its own."""
        self.interpreter = f"{packages(environment)}/bin/python"

    def run(self, source, *flags, **options):
        """Run a script under `otelhooks run`."""
        return self.otelhooks("run", *flags, self.write(source), **options)

    def python(self, source, **options):
        return self.command(self.interpreter, self.write(source), **options)
