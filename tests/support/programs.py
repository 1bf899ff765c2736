"""Real programs in real processes, in a folder and a home of their own."""

import contextlib
import os
import signal
import subprocess
import sys
import sysconfig
import textwrap
from pathlib import Path

from otelhooks.core.faults import INTERNAL_ERROR

ROOT = Path(__file__).parents[2]
OTELHOOKS = [sys.executable, "-m", "otelhooks"]

QUIET_LIBRARIES = {
    "DO_NOT_TRACK": "1",
    "PRAISONAI_TELEMETRY_DISABLED": "true",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LANGSMITH_TRACING": "false",
    "LOGFIRE_SEND_TO_LOGFIRE": "false",
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_DISABLE_TRACKING": "true",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "ANONYMIZED_TELEMETRY": "False",
    "AWS_EC2_METADATA_DISABLED": "true",
    "NO_GCE_CHECK": "true",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "DISABLE_AUTOUPDATER": "1",
    "DISABLE_ERROR_REPORTING": "1",
    "DISABLE_TELEMETRY": "1",
    # PraisonAI counts tokens with tiktoken, which would download what LiteLLM has in this folder.
    "TIKTOKEN_CACHE_DIR": f"{sysconfig.get_path('purelib')}/litellm/litellm_core_utils/tokenizers",
}

# Not a plain read: Python sits on a signal that lands just before one, until it returns.
UNTIL_STDIN_CLOSES = "while not select.select([sys.stdin], [], [], 0.05)[0]: pass"

# For a program that imports a framework: Python's last garbage collection would take a second.
QUICK_EXIT = "import atexit, gc; atexit.register(gc.freeze)"


def packages(name):
    """The folder of an extra environment. `make test-integrations` builds them."""
    folder = ROOT / ".venvs" / name
    assert folder.is_dir(), f"{folder} is missing: run make test-integrations"
    return str(folder)


class Programs:
    def __init__(self, folder):
        self.folder = folder
        self.interpreter = sys.executable
        (folder / "home").mkdir()
        self.env = {**os.environ, "HOME": str(folder / "home"), "PYTHONUNBUFFERED": "1"}

    def use(self, environment):
        """Run from now on in a whole environment of its own."""
        self.interpreter = f"{packages(environment)}/bin/python"

    def write(self, source, name="app.py"):
        file = self.folder / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(textwrap.dedent(source))
        return name

    def run(self, source, *flags, **options):
        """Run a script under `otelhooks run`."""
        return self.otelhooks("run", *flags, self.write(source), **options)

    def python(self, source, **options):
        return self.command(self.interpreter, self.write(source), **options)

    def otelhooks(self, *args, **options):
        return self.command(self.interpreter, *OTELHOOKS[1:], *args, **options)

    def command(self, *args, env=None, status=0, input=None):
        with self.start(*args, env=env) as process:
            stdout, stderr = process.communicate(input, timeout=110)
        assert INTERNAL_ERROR.partition("%")[0] not in stderr, stderr
        assert process.returncode == status, stdout + stderr
        return subprocess.CompletedProcess(args, process.returncode, stdout, stderr)

    def start(self, *args, env=None):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        env = {**self.env, **(env or {})}
        options = {"cwd": self.folder, "env": env, "text": True, "process_group": 0}
        return _Process(list(map(str, args)), **options, **pipes)


class _Process(subprocess.Popen):
    def __exit__(self, failure, *rest):
        if failure:  # Or we would wait for what is stuck, and leave its workers behind.
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
        super().__exit__(failure, *rest)
