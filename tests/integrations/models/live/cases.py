"""What the programs in this folder share. Each has cases that assert, and `run_all` runs them."""

from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import otelhooks
from tests.support.cases import hook, note_warnings, raises, run_cases, same, warnings  # noqa: F401

note_warnings()
_spans = InMemorySpanExporter()
_provider = TracerProvider()
_provider.add_span_processor(SimpleSpanProcessor(_spans))
otelhooks.instrument(_provider)


def deny(event, **options):
    hook(event, lambda _: otelhooks.HookResult.deny("Ask a person"), **options)


def change(event, name, function, **options):
    hook(event, lambda data: setattr(data, name, function(getattr(data, name))), **options)


def heard(event, name, **options):
    """A list that gets this field of each payload."""
    values = []
    hook(event, lambda data: values.append(getattr(data, name)), **options)
    return values


def chats():
    """The outcome and the tokens of each model request that has ended."""
    names = ("otelhooks.outcome", "gen_ai.usage.input_tokens", "gen_ai.usage.output_tokens")
    spans = [span for span in _spans.get_finished_spans() if span.name.startswith("chat")]
    return [tuple(map(span.attributes.get, names)) for span in spans]


def warned(text):
    same([text in each for each in warnings], [True])
    warnings.clear()


def run_all(namespace):
    run_cases(namespace, [_spans])
