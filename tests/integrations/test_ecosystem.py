"""`opentelemetry-instrument`, other instrumentors, and library versions that we have not seen."""

import sys

import pytest

from tests.support.programs import OTELHOOKS, ROOT, packages

EXAMPLE = ROOT / "examples" / "board_and_jobs.py"


@pytest.fixture
def instrument(programs, receiver):
    def run(script, **env):
        launcher = f"{packages('ecosystem')}/bin/opentelemetry-instrument"
        env = {**receiver.env, "PYTHONPATH": packages("ecosystem"), **env}
        return programs.command(launcher, sys.executable, script, env=env)

    return run


@pytest.mark.parametrize(
    ("disabled", "events"), [("", 18), ("otelhooks", 0), ("otelhooks.praisonai", 0)]
)
def test_opentelemetry_instrument_starts_us_unless_we_are_disabled(
    instrument, receiver, disabled, events
):
    instrument(EXAMPLE, OTEL_PYTHON_DISABLED_INSTRUMENTATIONS=disabled)
    assert len(receiver.events()) == events


def test_beside_the_openai_instrumentor_a_request_has_one_span(
    instrument, programs, model, receiver
):
    source = """
        from praisonaiagents import Agent

        def add(a: int, b: int) -> int:
            return a + b

        Agent(name="helper", instructions="private", llm="scripted", tools=[add]).chat("hello")
    """
    instrument(programs.write(source))
    assert len(receiver.spans("chat ")) == len(receiver.events("after_llm")) == len(model.requests)
    assert receiver.parent(receiver.spans("chat ")[0]).name == "invoke_agent helper"


def test_an_unknown_version_loses_only_the_seams_that_moved(programs, receiver):
    programs.write("", "praisonaiagents/__init__.py")
    programs.write("", "praisonaiagents/agent/__init__.py")
    programs.write(
        """
        class Agent:
            name, chat_history, tools = "future", [], []

            def chat(self, prompt):
                return "hello"
        """,
        "praisonaiagents/agent/agent.py",
    )
    source = "from praisonaiagents.agent.agent import Agent; print(Agent().chat('hi'))"
    result = programs.run(source, env=receiver.env)
    losses = sorted(warning.rpartition(", so ")[2] for warning in result.stderr.splitlines())
    assert losses == ["no guard is asked there", "that part goes unseen"]
    assert result.stdout == "hello\n"
    assert "can't patch praisonaiagents" in result.stderr
    assert [span.name for span in receiver.spans()] == ["invoke_agent future"]


def test_an_instrumentor_that_has_moved_its_private_name_costs_one_warning(programs):
    source = """
        from opentelemetry.instrumentation.celery import CeleryInstrumentor
        from opentelemetry.instrumentation.instrumentor import BaseInstrumentor
        from otelhooks.kit import is_traced_by_another
        CeleryInstrumentor().instrument()
        print(is_traced_by_another("celery"))
        del CeleryInstrumentor._instance, BaseInstrumentor._instance
        print(is_traced_by_another("celery"), is_traced_by_another("celery"))
    """
    done = programs.python(source, env={"PYTHONPATH": packages("ecosystem")})
    (warning,) = done.stderr.splitlines()
    assert done.stdout == "True\nFalse False\n"
    assert "a span of ours too" in warning


@pytest.mark.parametrize("outermost", ["otelhooks", "opentelemetry-instrument", "OTELHOOKS_OUT"])
def test_it_records_beside_opentelemetry_instrument(programs, receiver, outermost):
    source = """
        import celery, otelhooks
        app = celery.Celery(broker="memory://")
        @app.task
        def add(): pass
        from opentelemetry import trace
        trace.get_tracer("app").start_span("before any event").end()
        otelhooks.add_hook("a.b", id)
        otelhooks.fire_hook("a.b")
        otelhooks.fire_hook("a.loose")
        add.delay()
    """
    theirs = [f"{packages('ecosystem')}/bin/opentelemetry-instrument"]
    ours = [*OTELHOOKS, "run", "--out", "out", "--"]
    env = {**receiver.env, "PYTHONPATH": packages("ecosystem")}
    command = {"otelhooks": ours + theirs, "opentelemetry-instrument": theirs + ours}
    if outermost not in command:
        env["OTELHOOKS_OUT"] = "out"
    script = programs.write(source)
    done = programs.command(*command.get(outermost, theirs), sys.executable, script, env=env)
    (file,) = (programs.folder / "out").iterdir()
    text = file.read_text()
    names = ["otelhooks.a.b", "otelhooks.a.loose", "before any event", "apply_async/__main__.add"]
    assert [text.count(f'"{name}"') for name in names] == [1] * 4
    assert done.stderr == ""
    assert [event.name for event in receiver.events("a.")] == ["a.b", "a.loose"]
