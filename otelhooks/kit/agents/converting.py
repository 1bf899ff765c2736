"""A tool's call, where one function of the library converts the arguments and runs the tool."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import Any

from otelhooks.core.context import holding
from otelhooks.core.interrupts import let_through
from otelhooks.kit.agents.tools import ToolCall
from otelhooks.patching.proxies import Overlay, rebound

_offered: ContextVar[dict[int, "Conversion"] | None] = ContextVar(
    "otelhooks_conversion", default=None
)
"""The conversion that is on offer, by its converter's id, until `replay` takes it."""


class Conversion:
    """A library's conversion of a tool's arguments, done early so that guards can see the values.

    For a library that converts and calls in one function. When it comes to convert, `replay` gives
    it this outcome, so that validators run once and the function gets the objects that were judged.
    """

    value: Any = None
    error: Exception | None = None

    def __init__(self, converter: object, convert: Callable[[], Any]) -> None:
        """Run `convert`, and keep its value or its error. `converter` is the tool or validator."""
        self._converter = converter
        try:
            with holding(_offered, None):
                self.value = convert()
        except Exception as error:
            let_through(error)
            self.error = error

    def offered(self) -> AbstractContextManager[None]:
        """A block in which the first `replay` for the converter gives this outcome."""
        return holding(_offered, {id(self._converter): self})

    @staticmethod
    def replay(convert: Any, converter: object, args: Any, kwargs: Any) -> Any:
        """A seam's wrapper for the method that converts."""
        offer = (_offered.get() or {}).pop(id(converter), None)
        return convert(*args, **kwargs) if offer is None else offer.outcome()

    def outcome(self) -> Any:
        """Return the value, or raise the error."""
        if self.error is not None:
            raise self.error
        return self.value


class ConvertingToolCall(ToolCall):
    """Converts the arguments ahead of the library, so that guards see what the function will get.

    The library must then be given `conversion` in place of its converter. So validators run once,
    and the library reports invalid arguments, or an invalid rewrite, in its own way.
    """

    conversion: Callable[..., dict[str, Any]]

    def convert_rewrite(self, arguments: dict[str, Any], **options: Any) -> Mapping[str, Any]:
        """Convert the hooks' rewrite. `options` make pydantic take the fields' real names."""
        raise NotImplementedError

    def converted_tool(
        self,
        name: str,
        convert: Callable[[Any], Mapping[str, Any]],
        sent: Any,
        call_id: Any = None,
        defaults: Mapping[str, Any] | None = None,
    ) -> dict[str, Any]:
        """What `fields` returns. `defaults` are for the parameters that `convert` may leave out."""
        first = Conversion(self.instance, lambda: convert(sent))
        self._sent, self._conversions = sent, (conversions := [first])
        self.conversion = lambda *_, **__: dict(conversions[-1].outcome())
        if first.error is not None:
            self.has_hooks = False  # The tool won't run. The call still gets its span.
            self.never_ran(name, call_id)
        return self.tool(name, first.value or {}, call_id, defaults=defaults)

    def call_with(self, **replaced: object) -> None:
        """Call the library's method on an overlay of `instance`, which has these attributes."""
        self._function = rebound(self._function, Overlay(self.instance, **replaced))

    def pass_on(self, arguments: dict[str, Any]) -> None:
        def convert(rewrite: dict[str, Any], **options: Any) -> dict[str, Any]:
            kept = {name: arguments[name] for name in self.defaults if name in arguments}
            return {**kept, **self.convert_rewrite(rewrite, **options)}

        rewritten = Conversion(self.instance, lambda: self.validated(convert, self._sent))
        self._conversions.append(rewritten)


class ValidatedFunction:
    """The two halves of a pydantic `TypeAdapter` of a function, which validates and then calls."""

    def __init__(self, adapter: Any) -> None:
        from pydantic_core import SchemaValidator

        whole = adapter.core_schema
        call = whole["schema"] if whole["type"] == "definitions" else whole
        self.function = call["function"]
        # Error messages quote the name.
        name = call.get("function_name") or getattr(self.function, "__name__", "")
        collect = {**call, "function": dict, "function_name": name}
        self.validator = SchemaValidator(collect if call is whole else {**whole, "schema": collect})
        """Returns the function's arguments by name, and doesn't call it."""
