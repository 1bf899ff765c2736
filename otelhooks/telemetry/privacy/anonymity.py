"""What may leave with `capture="none"`, where nothing may name a person.

These are lists of what is allowed, since anything else may be a user's id, name or address.
"""

import os
import re

from otelhooks.settings import Settings

FIELDS = re.compile(
    r"(task|job|run|parent_run|call)_id|(agent|tool|job|step)_name|(from_|to_)?status|operation"
    r"|board|(response_)?model|provider|queue|phase|error_type|finish_reason"
)
TIMINGS = re.compile(r"(.*_)?(ms|seconds)|duration")
"""Fields that may leave if they are numbers."""

LIBRARY_ATTRIBUTES = re.compile(
    r"gen_ai\.(system|(operation|provider|agent|tool)\.name|(request|response)\.model"
    r"|tool\.(type|status|call\.id)|response\.finish_reasons|usage\.\w+|event\.(start|end)_time)"
    r"|(error|exception)\.type|mcp\.method\.name"
)

RESOURCE = re.compile(
    r"(service|telemetry|deployment|process\.runtime)\..*|process\.pid|os\.type|host\.arch"
    r"|cloud\.(provider|platform|region)"
)


def place(path: str, settings: Settings) -> str:
    """A file, or `file:line`, as it may leave. Its folders may be someone's home."""
    return os.path.basename(path) if settings.capture == "none" else path
