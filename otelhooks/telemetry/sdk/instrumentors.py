"""Other OpenTelemetry instrumentors in this process."""

import re
import sys

from otelhooks.telemetry.sdk.guard import falls_back


@falls_back("a call that another instrumentor traces gets a span of ours too", to=False)
def is_traced_by_another(package: str) -> bool:
    """Whether some other OpenTelemetry instrumentor is already making spans for `package`."""
    module = sys.modules.get("opentelemetry.instrumentation.instrumentor")
    classes = module.BaseInstrumentor.__subclasses__() if module else []
    made = (cls._instance for cls in classes if cls._instance is not None)
    active = [each for each in made if each.is_instrumented_by_opentelemetry]
    needs = (need for each in active for need in each.instrumentation_dependencies())
    return any(re.split(r"[^\w-]", need)[0].lower() == package for need in needs)
