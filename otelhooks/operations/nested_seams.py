"""One call may cross several seams, as when a framework's tool is an MCP tool or a `@tool`.

It is still one operation, the outermost, so that observers hear of it once and tokens count once.
Guards are asked again only about what they have not seen: other arguments, or another request.
"""

from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any

from otelhooks.core.emission import PROGRAM, current_emission
from otelhooks.core.payloads import value_of
from otelhooks.core.registry import HookRegistry
from otelhooks.core.usage import COUNTS
from otelhooks.core.values import differs
from otelhooks.operations.plain import plain

_DATA = (str, bytes, int, float, list, tuple, set, dict)


class CallInProgress:
    """A tool's call or a model request that the hooks have let through, seen from inside it."""

    injected: Collection[str] = ()
    """The names of a tool's arguments that its framework supplies, and that guards don't see."""

    def __init__(
        self, kind: str, fields: Mapping[str, Any], source: str, registry: HookRegistry
    ) -> None:
        self.registry = registry
        """The registry whose hooks have been asked about the call."""
        self.tokens: Counter[str] = Counter()
        """The token counts of the requests inside the call."""
        self.details: dict[str, Any] = {}
        """The provider, model and finish reason of the latest of those requests."""
        self.responses: list[Any] = []
        """The answers to those requests, as their guards left them."""
        self._kind, self._fields, self._source = kind, fields, source
        self._emission = current_emission.get()

    def is_the_same(self, kind: str, fields: Mapping[str, Any], source: str) -> bool:
        """Whether an operation that starts inside this call is the same call, at another seam."""
        is_by_a_hook = current_emission.get() is not self._emission
        if kind != self._kind or is_by_a_hook or source == self._source == PROGRAM:
            return False
        if kind == "llm":
            return True
        inner = {
            k: v for k, v in (fields.get("tool_input") or {}).items() if k not in self.injected
        }
        return fields.get("tool_name") == self._fields.get("tool_name") and _adds_no_data(
            self._fields.get("tool_input") or {}, inner
        )

    def has_allowed(self, request: Mapping[str, Any]) -> bool:
        """Whether a request inside this call sends just what the guards allowed for the call."""
        outer = dict(self._fields)
        if not outer.get("messages"):
            outer["messages"] = [{"role": "user", "content": outer.get("prompt")}]
        sent = ("model", "temperature", "max_tokens", "messages")
        if any(differs(value_of(outer.get(k)), value_of(request.get(k))) for k in sent):
            return False
        # It may be among the messages, where the guards have seen it.
        system = value_of(request.get("system_prompt"))
        listed = [m.get("content") for m in value_of(outer["messages"]) if isinstance(m, Mapping)]
        return not system or system in (value_of(outer.get("system_prompt")), *listed)

    def take_in(self, fields: Mapping[str, Any]) -> None:
        """Add the tokens and details of an inner request that has ended."""
        self.tokens.update({name: fields[name] for name in COUNTS if fields.get(name)})
        wanted = ("provider", "model", "response_model", "finish_reason")
        self.details = {name: fields[name] for name in wanted if fields.get(name)}

    def has_judged(self, response: object) -> bool:
        """Whether the guards have allowed this answer already, at a request inside the call."""
        return bool(self.responses) and not (
            response and all(differs(response, each) for each in self.responses)
        )


def _adds_no_data(outer: Mapping[str, Any], inner: Mapping[str, Any]) -> bool:
    """Whether `inner` has the arguments of `outer`, plus at most a framework's context object.

    Any other change makes it a new call, which the guards must see. A framework may have shown the
    fields of a function's only argument, a model, in place of that argument.
    """
    if any(isinstance(value, _DATA) for name, value in inner.items() if name not in outer):
        return False
    if outer.keys() <= inner.keys():
        return not any(differs(plain(value), plain(inner[name])) for name, value in outer.items())
    return any(not differs(plain(outer), plain(value)) for value in inner.values())
