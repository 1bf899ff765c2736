"""A release of OpenTelemetry moves a private name: one feature is lost, with one warning.

Each test makes such a release, by renaming one name throughout a copy of the installed packages.
"""

import re
import shutil
from pathlib import Path

import pytest
from opentelemetry import trace

from otelhooks.runtime.sdk.guard import version

INSTALLED = Path(trace.__file__).parents[1]

PROGRAM = """
    import otelhooks
    from opentelemetry import metrics, trace
    from otelhooks.runtime.sdk.logs import logs_api

    def chunks():
        with otelhooks.operation("llm", name="model"):
            yield "chunk"

    otelhooks.add_hook("a.b", id)
    otelhooks.fire_hook("a.b")
    otelhooks.fire_hook("a.loose")
    metrics.get_meter("app").create_counter("orders").add(2)
    logs_api.get_logger("app").emit(event_name="app.log")
    trace.get_tracer("app").start_span("request").end()
    print(*chunks())
"""

# Each name, what the warning says comes of it, and which of the application's signals is lost.
MOVES = [
    ("_TRACER_PROVIDER", "takes longer", None),
    ("_LOGGER_PROVIDER", "takes longer", None),
    ("_METER_PROVIDER", "takes longer", None),
    ("_tracer", "own spans", "spans"),
    ("_instrumenting_module_name", "own spans", "spans"),
    ("ProxyLogger", "own logs", "logs"),
    ("_ProxyMeter", "own metrics", "metrics"),
    ("_PROXY_METER_PROVIDER", "own metrics", None),
    ("on_meter_set", "own metrics", "metrics"),
    ("_log_record_processors", "exports nothing", None),
    ("_limits", "128 events", None),
    ("_active_span_processor", "is not counted", None),
    ("_SUPPRESS_INSTRUMENTATION_KEY", "trace our exports", None),
    *(
        (name, "slower", None)
        for name in ("_sdk_config", "_metric_producers", "_reader_storages", "_meter_configurator")
        if version() >= (1, 46)  # Older releases never had the quick way.
    ),
]


def release_with(folder, change):
    copy = shutil.copytree(INSTALLED, folder / "release" / "opentelemetry")
    changed = 0
    for file in copy.rglob("*.py"):
        if (new := change(old := file.read_text())) != old:
            changed += file.write_text(new)
    assert changed
    return {"PYTHONPATH": str(copy.parent)}


def check(programs, receiver, env, consequence, lost=None):
    done = programs.run(PROGRAM, env={**receiver.env, **env})
    # Our exemplars rely on `_reader_storages` too.
    (warning,) = (line for line in done.stderr.splitlines() if "choosing exemplars" not in line)
    assert done.stdout == "chunk\n", warning
    assert consequence in warning, warning
    names = ["a.b", "a.loose", "before_llm", "after_llm"]
    assert [event.name for event in receiver.events()] == names
    assert len(receiver.spans("hook ")) == receiver.count("otelhooks.handler.duration") == 1
    arrived = {
        "spans": receiver.spans("request"),
        "logs": [log for log in receiver.logs() if log.name == "app.log"],
        "metrics": receiver.count("orders"),
    }
    assert [signal for signal, found in arrived.items() if not found] == ([lost] if lost else [])


@pytest.mark.parametrize(("name", "consequence", "lost"), MOVES, ids=[move[0] for move in MOVES])
def test_a_renamed_private_name_costs_one_feature_and_one_warning(
    programs, receiver, name, consequence, lost
):
    env = release_with(programs.folder, lambda text: re.sub(rf"\b{name}\b", f"{name}_2", text))
    # With the default settings, our own providers do without some of the names.
    if consequence == "slower":
        env["OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE"] = "delta"
    if consequence == "is not counted":
        env["OTEL_TRACES_SAMPLER"] = "always_on"
    check(programs, receiver, env, consequence, lost)


def test_a_renamed_name_of_the_exemplars_loses_no_measurement(programs, receiver):
    env = release_with(programs.folder, lambda s: s.replace("_reservoir_factory", "_moved"))
    done = programs.run(PROGRAM, env={**receiver.env, **env})
    assert "choosing exemplars" in done.stderr and receiver.count("orders") == 2


def test_a_context_that_is_read_in_another_way_costs_one_warning(programs, receiver):
    env = release_with(
        programs.folder, lambda s: s.replace("context.get(key)", "{**context}.get(key)")
    )
    check(programs, receiver, env, "stays current")


def test_an_exporter_whose_preferences_have_moved_still_exports(programs):
    env = release_with(programs.folder, lambda s: s.replace("._preferred_temporality", "._moved"))
    done = programs.run(PROGRAM, env={**env, "OTEL_METRICS_EXPORTER": "console"})
    assert "default temporality" in done.stderr and '"name": "orders"' in done.stdout
