"""Other OpenTelemetry instrumentors in this process."""

import re
import sys
from typing import Any

from otelhooks.core import probes
from otelhooks.runtime.sdk.guard import falls_back

AGENT_LIBRARIES = re.compile(
    r"(strands|gcp\.vertex\.agent|google\.adk|mcp-python-sdk|fastmcp|pydantic-ai|com\.anthropic"
    r"|anthropic|litellm|crewai|openinference|agent_framework|agentscope|autogen|haystack"
    r"|llamaindex|livekit-agents|pipecat|semantic_kernel)($|[. -])"
)
"""The scopes of agent libraries that make telemetry of their own as soon as there is a provider."""


@falls_back("a call that another instrumentor traces gets a span of ours too", to=False)
def is_traced_by_another(package: str) -> bool:
    """Whether some other OpenTelemetry instrumentor is already making spans for `package`."""
    if (module := sys.modules.get("opentelemetry.instrumentation.instrumentor")) is None:
        return False
    package, classes = package.replace("-", "_"), _all_subclasses(module.BaseInstrumentor)
    made = (cls._instance for cls in classes if cls._instance is not None)
    active = [each for each in made if each.is_instrumented_by_opentelemetry]
    needs = (need for each in active for need in each.instrumentation_dependencies())
    return any(re.split(r"[^\w-]", need)[0].lower().replace("-", "_") == package for need in needs)


def libraries_have_spans() -> bool:
    """Whether the spans that a library makes by itself, through the global API, are exported."""
    return probes.active is None or probes.active.hears_libraries()


def _all_subclasses(cls: Any) -> list[Any]:
    return [
        each for subclass in cls.__subclasses__() for each in (subclass, *_all_subclasses(subclass))
    ]
