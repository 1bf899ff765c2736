"""Whether the SDK's configuration file says `disabled: true`.

We must know that before we patch a library, when it is too early to load the SDK's parser.
"""

import json
import os
import re

from otelhooks.core.interrupts import suppress

_TOP_LEVEL = re.compile(r"""^["']?disabled["']? *:[ \t]*(\S*)""", re.MULTILINE)
_REFERENCE = re.compile(r"\$\{(?:env:)?(\w+)(?::-(.*))?\}")


def says_disabled(path: str) -> bool:
    """False for a file that can't be read: that is reported when telemetry starts."""
    value = ""
    with suppress(OSError, ValueError, AttributeError), open(path, encoding="utf-8-sig") as file:
        if path.lower().endswith(".json"):
            value = str(json.load(file).get("disabled"))
        elif found := _TOP_LEVEL.search(file.read()):
            value = found[1]
    if reference := _REFERENCE.fullmatch(value):
        value = os.environ.get(reference[1]) or reference[2] or ""
    return value.lower() == "true"
