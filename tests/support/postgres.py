"""A real PostgreSQL, on a free loopback port."""

import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

from tests.support.programs import ROOT

_INSTALL = [ROOT / ".venv/bin/python", ROOT / "tests/support/install.py"]
OLDER = 15
"""The oldest that Django supports. Before 18, a statement can't return a row's old values."""
_SETTINGS = "-h 127.0.0.1 -k '' -c deadlock_timeout=20ms"


@contextmanager
def postgres_server(version=18):
    """Gives a function that makes an empty database, and returns its URL."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    with tempfile.TemporaryDirectory() as folder:
        # It refuses to run as root, and another user may not reach the checkout. So it is
        # installed here. A copy would not do: its programs keep the paths of where they were put.
        home = Path(folder, "home")
        subprocess.run([*_INSTALL, home, f"postgresql={version}"], check=True)
        user = "nobody" if os.geteuid() == 0 else None
        if user:
            shutil.chown(folder, user)
        env = {"PGDATA": f"{folder}/data", "PGHOST": "127.0.0.1", "PGPORT": port, "PGUSER": "test"}
        options = {"user": user, "cwd": folder, "env": env, "stdout": subprocess.DEVNULL}

        def run(program, *args):
            subprocess.run([home / "bin" / program, *args], check=True, **options)

        def new_database():
            run("createdb", name := uuid.uuid4().hex)
            return f"postgresql://test@127.0.0.1:{port}/{name}"

        run("initdb", "--username=test", "--auth=trust", "--no-sync", "--encoding=UTF8")
        run("pg_ctl", "start", "--wait", "--log", f"{folder}/log", "-o", _SETTINGS)
        try:
            yield new_database
        finally:
            run("pg_ctl", "stop", "--wait", "--mode=immediate")
