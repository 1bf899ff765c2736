from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import otelhooks

exporter = InMemorySpanExporter()
provider = TracerProvider()
provider.add_span_processor(SimpleSpanProcessor(exporter))

otelhooks.instrument(provider)
otelhooks.add_hook("deploy.finished", lambda event: None, name="announce")
otelhooks.fire_hook("deploy.finished")
print([span.name for span in exporter.get_finished_spans()])
