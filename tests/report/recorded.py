"""Reads a recording without the report's code."""

import json

from google.protobuf.json_format import ParseDict

from tests.support.receiver import _SERVICES, with_base64_ids
from tests.support.signals import Signals


class Recorded(Signals):
    """A recording, read by protobuf itself, which refuses any field that OTLP lacks."""

    def __init__(self, folder):
        text = "".join(file.read_text() for file in folder.iterdir())
        text = with_base64_ids(text)
        self._lines = [json.loads(line) for line in text.splitlines()]

    def requests(self, signal):
        key = "resourceSpans" if signal == "traces" else f"resource{signal.title()}"
        return [ParseDict(line, _SERVICES[signal][1]()) for line in self._lines if key in line]
