"""A request that is sent as a multipart form, as for a file. Guards get its fields as JSON."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from otelhooks.wire import bodies, routes
from otelhooks.wire.exchange import Exchange, Message

Fields = Iterable[tuple[str, object]]
"""The names and values of a form's fields. A file has None for its value."""

_NAME = re.compile(rb'\bname="?([^";\r]*)').search


def exchange_for(host: str, path: str, fields: Fields) -> Exchange | None:
    document = {name: _value(name, value) for name, value in fields}
    route = routes.route_of(path, document)
    message = Message(host, path, json.dumps(document).encode())
    return route and _FormExchange.of(route, message=message, settings=document)


def fields_in(body: bytes) -> Iterator[tuple[str, bytes | None]]:
    """The fields of an encoded form, whose first line is its boundary."""
    start = body.find(b"\r\n")
    for part in body[start:].split(b"\r\n" + body[:start]):
        head, _, value = part.partition(b"\r\n\r\n")
        if name := _NAME(head):
            yield name[1].decode(errors="replace"), None if b"filename" in head else value


def _value(name: str, value: object) -> Any:
    text = value.decode(errors="replace") if isinstance(value, bytes) else value
    if not isinstance(text, str):
        return None
    return json.loads(text) if name == "session" and text.startswith("{") else text


class _FormExchange(Exchange):
    """We can't write a form back, so a hook's change to one denies the request."""

    def _changed_message(self, changes: dict[str, Any]) -> Message:
        if bodies.parsed(super()._changed_message(changes).body) != self.settings:
            raise ValueError("a hook changed a request that is sent as a form")
        return self.given
