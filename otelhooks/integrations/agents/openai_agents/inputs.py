"""The JSON text that the model sends to a tool or a hand-off, and the values that it becomes.

The SDK converts the text in a closure that goes on to call the user's function. So we find the
closure's own converter, and run it early.
"""

import inspect
import json
from collections.abc import Mapping
from functools import partial
from typing import Any

from otelhooks.kit import Conversion, ToolCall, let_through, plain


def captured(function: Any, name: str) -> Any:
    """The variable `name` that a function of the SDK's has from the one that made it, or None."""
    function = inspect.unwrap(function)
    if not (inspect.isfunction(function) and function.__module__.startswith("agents.")):
        return None
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    return cells[name].cell_contents if name in cells else None


def parsed(text: str | None) -> dict[str, Any] | None:
    """The JSON object in `text`, or None. A hand-made tool may accept any text."""
    try:
        given = json.loads(text or "{}")
    except ValueError as error:
        let_through(error)
        return None
    return given if isinstance(given, dict) else None


class JsonCall(ToolCall):
    """A call whose text is converted by a `TypeAdapter` of the SDK's, or by the tool itself."""

    source = "openai_agents"

    text: str
    """The arguments to pass on."""
    conversion = Conversion(None, lambda: None)

    def unconverted(self, name: str, call_id: str, schema: Any) -> Mapping[str, Any]:
        self._adapter, given = None, parsed(self.text)
        return self.tool(name, {"input": self.text} if given is None else given, call_id, schema)

    def converted(
        self, name: str, call_id: str, adapter: Any, method: str, sent: Any, **options: Any
    ) -> Mapping[str, Any]:
        """Convert `sent` now, as the SDK will by calling the adapter's `method`."""
        convert = partial(getattr(type(adapter), method), adapter)
        if method not in vars(adapter):  # The adapter is this one tool's own.
            setattr(adapter, method, lambda *a, **k: Conversion.replay(convert, adapter, a, k))
        self._adapter = adapter
        self.conversion = Conversion(adapter, lambda: convert(sent, **options))
        if self.conversion.error is not None:
            return self.tool(name, parsed(self.text) or {}, call_id)
        value = self.conversion.value
        self._is_object = isinstance(plain(value), dict)
        return self.tool(name, value if self._is_object else {"input": value}, call_id)

    def pass_on(self, arguments: dict[str, Any]) -> None:
        if (adapter := self._adapter) is None:
            is_text = parsed(self.text) is None and arguments.keys() == {"input"}
            self.text = str(arguments["input"]) if is_text else json.dumps(arguments, default=str)
        elif self.conversion.error is None:
            validate, sent = partial(type(adapter).validate_python, adapter), parsed(self.text)
            whole, only = (
                lambda: self.validated(validate, sent),
                lambda: validate(arguments["input"]),
            )
            self.conversion = Conversion(adapter, whole if self._is_object else only)
