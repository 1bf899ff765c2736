import json
import logging
import os
import signal

import pytest
from hypothesis import HealthCheck, settings

import otelhooks
from otelhooks.core import faults, tool_ledger
from otelhooks.patching import engine
from otelhooks.testing.harness.programs import is_personal
from tests.support.memory import Memory
from tests.support.programs import QUIET_LIBRARIES, Programs
from tests.support.receiver import Receiver

for variable in list(filter(is_personal, os.environ)):
    del os.environ[variable]
os.environ.update(QUIET_LIBRARIES)
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Or each program would compile LiteLLM anew.
# A shell's background job ignores Ctrl-C, and so would the programs that we start.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


class _InternalErrors(logging.Handler):
    def __init__(self):
        super().__init__()
        self.errors = []

    def emit(self, record):
        if record.msg == faults.INTERNAL_ERROR:
            self.errors.append(record.exc_info[1])


@pytest.fixture(autouse=True)
def internal_errors(monkeypatch, tmp_path_factory):
    """What production swallows fails the test. A test that expects some empties this list."""
    monkeypatch.setenv("HOME", str(tmp_path_factory.getbasetemp()))
    handler = _InternalErrors()
    faults._warned.clear()
    for name in ("covered", "slipped", "_awaited", "_allowed", "_settled"):
        getattr(tool_ledger, name).clear()
    faults.logger.addHandler(handler)
    yield handler.errors
    otelhooks.shutdown()
    otelhooks.get_default_registry().clear()
    faults.logger.removeHandler(handler)
    if handler.errors:
        raise handler.errors[0]


@pytest.fixture(autouse=True)
def undo_patches(internal_errors):
    before = list(engine.patches)
    yield
    for patch in list(engine.patches):
        if patch not in before and patch.report.kind in ("kanban", "jobs"):
            patch.undo()


@pytest.fixture
def registry():
    return otelhooks.HookRegistry()


@pytest.fixture
def heard():
    """The payload of every event on the default registry."""
    payloads = []
    otelhooks.add_hook("*", payloads.append, observe=True)
    return payloads


@pytest.fixture
def telemetry():
    return Memory().instrument()


@pytest.fixture
def programs(tmp_path):
    return Programs(tmp_path)


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture(params=["http/protobuf", "grpc"], ids=["http", "grpc"])
def protocol(request):
    return request.param


@pytest.fixture
def warnings_logged(caplog):
    return lambda: [r.getMessage() for r in caplog.records if r.levelno >= logging.WARNING]


@pytest.fixture
def report(programs):
    def run(folder="out"):
        return json.loads(programs.otelhooks("report", folder, "--json").stdout)

    return run
