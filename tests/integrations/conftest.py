import socket
import subprocess
import textwrap

import pytest

from tests.support.model import Model
from tests.support.programs import QUICK_EXIT, packages


@pytest.fixture(params=["current", "silent"])
def praisonai(request):
    """The environment for a PraisonAI release that announces some changes, or none."""
    return {"PYTHONPATH": packages("praisonai-silent")} if request.param == "silent" else {}


@pytest.fixture
def model(programs):
    with Model() as model:
        programs.env.update(model.env)
        yield model


@pytest.fixture
def compare(programs, receiver):
    """Run a program plainly and under otelhooks. Returns its output, which must be the same."""

    def run(*parts, env=None, between=lambda: None):
        source = "\n".join(map(textwrap.dedent, (*parts, QUICK_EXIT)))
        plain = programs.python(source, env=env)
        between()
        ours = programs.run(source, env={**(env or {}), **receiver.env})
        assert ours.stdout == plain.stdout
        assert "otelhooks:" not in ours.stderr
        assert b"private" not in receiver.raw()
        assert receiver.dropped() == {}
        return ours.stdout

    return run


@pytest.fixture
def redis(programs):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    command = [f"{packages('redis')}/bin/redis-server", "--bind", "127.0.0.1", "--port", port]
    with subprocess.Popen([*command, "--save", ""], stdout=subprocess.PIPE, text=True) as server:
        assert any("Ready to accept" in line for line in server.stdout)
        programs.env["REDIS_URL"] = f"redis://127.0.0.1:{port}"
        yield
        server.kill()
