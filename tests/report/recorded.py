"""Reads a recording without the report's code."""

import json

from google.protobuf.json_format import ParseDict

from otelhooks.testing.harness.receiver import REQUEST_TYPES
from otelhooks.testing.harness.signals import Signals
from tests.support.receiver import with_base64_ids


class Recorded(Signals):
    """A recording, read by protobuf itself, which refuses any field that OTLP lacks."""

    def __init__(self, folder):
        text = "".join(file.read_text() for file in folder.iterdir())
        text = with_base64_ids(text)
        self._lines = [json.loads(line) for line in text.splitlines()]

    def requests(self, signal):
        key = "resourceSpans" if signal == "traces" else f"resource{signal.title()}"
        return [ParseDict(line, REQUEST_TYPES[signal]()) for line in self._lines if key in line]
