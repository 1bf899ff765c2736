"""Each set-up on the comparison page does what the page says, alone and beside otelhooks."""

import gzip
import shutil
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.support.programs import QUICK_EXIT, ROOT, packages
from tests.support.walkthrough import steps

OPENINFERENCE, LOGFIRE, SENTRY, SENTRY_OVER_OTLP = (
    step.text for step in steps("docs/reference/comparison.md")
)
OWN_PROVIDER = """
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider, export

trace.set_tracer_provider(provider := TracerProvider())
provider.add_span_processor(export.BatchSpanProcessor(OTLPSpanExporter()))
"""
PROMPT = b"Please refund order"
CALLBACK = "hook __main__.AuditLog.on_tool_end"


@pytest.fixture
def example(programs, receiver):
    """Writes the README's agent, with a set-up at its top."""
    programs.use("agents")
    programs.env.update(receiver.env)
    shutil.copy(ROOT / "examples" / "scripted_model.py", programs.folder)
    agent = (ROOT / "examples" / "support_agent.py").read_text()
    return lambda set_up: programs.write(f"{QUICK_EXIT}\n{set_up}\n{agent}")


@pytest.fixture
def alone(programs, example):
    return lambda set_up: programs.command(programs.interpreter, example(set_up))


@pytest.fixture
def beside(programs, example):
    def run(set_up):
        policy = ROOT / "examples" / "policy.py"
        done = programs.otelhooks("run", "--hooks", policy, example(set_up))
        assert "denied: a refund over 100 needs a person" in done.stdout
        assert "Traceback" not in done.stderr

    return run


@pytest.fixture
def sentry(programs):
    """What a stand-in for Sentry's server has been sent. Its SDK is in another environment."""
    (sdk,) = Path(packages("events")).glob("lib/*/site-packages/sentry_sdk")
    (programs.folder / sdk.name).symlink_to(sdk)
    received = bytearray()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            is_zipped = self.headers["Content-Encoding"] == "gzip"
            received.extend(gzip.decompress(body) if is_zipped else body)
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        programs.env["SENTRY_DSN"] = f"http://key@127.0.0.1:{server.server_port}/1"
        yield received
        server.shutdown()


def names(receiver):
    return Counter(span.name for span in receiver.spans())


def test_openinference_alone_has_the_prompts_and_not_the_callback(alone, receiver):
    alone(OWN_PROVIDER + OPENINFERENCE)
    assert {"support", "model", "ChatOpenAI", "refund"} <= set(names(receiver))
    assert PROMPT in receiver.raw()
    assert b"AuditLog" not in receiver.raw()


def test_beside_openinference_we_add_only_the_hooks(beside, receiver):
    beside(OPENINFERENCE)
    assert names(receiver)["ChatOpenAI"] == 6
    assert receiver.spans("chat") == receiver.spans("execute_tool") == []
    assert {receiver.parent(span).name for span in receiver.spans(CALLBACK)} == {"hooks of support"}
    assert len({span.trace_id for span in receiver.spans()}) == 2
    assert PROMPT not in receiver.raw()


def test_logfire_alone_has_only_the_requests(alone, receiver):
    alone(LOGFIRE)
    assert len(receiver.spans("Chat Completion")) == len(receiver.spans()) == 6
    assert PROMPT in receiver.raw()
    assert b"AuditLog" not in receiver.raw()


def test_beside_logfire_we_add_the_run_the_tools_and_the_hooks(beside, receiver):
    beside(LOGFIRE)
    found = names(receiver)
    assert len(receiver.spans("Chat Completion")) == 6
    assert found["chat scripted"] == 0
    assert [found[n] for n in ("invoke_agent support", "execute_tool refund", CALLBACK)] == [
        2,
        2,
        3,
    ]
    assert len({span.trace_id for span in receiver.spans()}) == 2
    assert PROMPT in receiver.raw()
    assert all("logfire.span_type" in span.attributes for span in receiver.spans())


def test_sentry_alone_has_the_prompts_and_not_the_callback(alone, sentry):
    alone(SENTRY)
    for name in ("invoke_agent support", "chat scripted", "execute_tool refund"):
        assert f'"name":"{name}"'.encode() in sentry
    assert PROMPT in sentry
    assert b"AuditLog" not in sentry


def test_beside_sentry_each_gets_its_own_spans(beside, sentry, receiver):
    beside(SENTRY)
    assert sentry.count(b'"name":"chat scripted"') == 6
    assert b"AuditLog" not in sentry
    assert names(receiver)["chat scripted"] == 6
    assert names(receiver)[CALLBACK] == 3


def test_sentrys_otlp_integration_gets_our_spans(beside, sentry):
    beside(SENTRY_OVER_OTLP)
    assert sentry.count(CALLBACK.encode()) == 3


def test_a_thread_that_starts_in_an_operation_runs_beside_sentry(programs, sentry):
    programs.use("demo")
    source = """
    import threading, otelhooks, sentry_sdk

    sentry_sdk.init()

    @otelhooks.tool
    def work():
        thread = threading.Thread(target=print, args=["ran"])
        thread.start()
        thread.join()

    work()
    """
    assert programs.run(source).stdout == "ran\n"
