"""Real programs in real processes, in a folder and a home of their own."""

import contextlib
import os
import signal
import subprocess
import sys
import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from otelhooks.core.faults import INTERNAL_ERROR

Environment = Mapping[str, str]

# The variables that switch off libraries' own telemetry and downloads, whatever the library.
NO_TELEMETRY = {
    "ANONYMIZED_TELEMETRY": "False",
    "AWS_EC2_METADATA_DISABLED": "true",
    "DISABLE_TELEMETRY": "1",
    "DO_NOT_TRACK": "1",
    "HF_HUB_OFFLINE": "1",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "NO_GCE_CHECK": "true",
}
_SETTINGS_PREFIXES = ("XDG_CACHE", "OTEL", "_OTELHOOKS", "OPENAI", "ANTHROPIC", "CLAUDE")


def is_personal(variable: str) -> bool:
    """Whether a variable holds the developer's own endpoint, key or setting."""
    return variable.startswith(_SETTINGS_PREFIXES) or variable.endswith("_API_KEY")


class ProgramRunner:
    """Runs commands in `folder`. Change `interpreter` and `env` for the commands that follow."""

    def __init__(self, folder: Path, env: Environment) -> None:
        self.folder = folder
        self.interpreter = sys.executable
        (folder / "home").mkdir()
        self.env = {**env, "HOME": str(folder / "home"), "PYTHONUNBUFFERED": "1"}

    def write(self, source: str, name: str = "app.py") -> str:
        file = self.folder / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(textwrap.dedent(source))
        return name

    def otelhooks(self, *args: object, **options: Any) -> subprocess.CompletedProcess[str]:
        return self.command(self.interpreter, "-m", "otelhooks", *args, **options)

    def command(
        self,
        *args: object,
        env: Environment | None = None,
        status: int = 0,
        input: str | None = None,
    ) -> subprocess.CompletedProcess[str]:
        """Run a command to its end. It must exit with `status`, and log no error of otelhooks."""
        __tracebackhide__ = True
        with self.start(*args, env=env) as process:
            stdout, stderr = process.communicate(input, timeout=110)
        if INTERNAL_ERROR.partition("%")[0] in stderr:
            raise AssertionError(f"otelhooks or an integration logged an error:\n{stderr}")
        if process.returncode != status:
            ending = f"The program exited with {process.returncode}, not {status}"
            raise AssertionError(f"{ending}:\n{stdout}{stderr}")
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    def start(self, *args: object, env: Environment | None = None) -> subprocess.Popen[str]:
        return _ProcessGroup(
            list(map(str, args)),
            cwd=self.folder,
            env={**self.env, **(env or {})},
            text=True,
            process_group=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )


class _ProcessGroup(subprocess.Popen[str]):
    """Killed with its children if its block fails. Otherwise we would wait for what is stuck."""

    def __exit__(self, failure: type[BaseException] | None, *rest: Any) -> None:
        if failure and sys.platform == "win32":
            self.kill()
        elif failure:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
        super().__exit__(failure, *rest)
