"""Functions that a program gives to a model's `call`, which runs them without CrewAI's hooks."""

from collections.abc import Mapping
from functools import partial
from typing import Any, ClassVar

from otelhooks.kit import ToolCall, arguments_of, in_subclasses, replace_argument


class _AvailableFunction(ToolCall):
    source = "crewai"
    reads: ClassVar[Mapping[str, Any]] = {"name": "self", "input": "given", "function": "function"}


def _call_function(name: str, function: Any, /, **given: Any) -> Any:
    return _AvailableFunction.sync(_apply, name, (function, given), {})


def _apply(function: Any, given: dict[str, Any]) -> Any:
    return function(**given)


def _call_model(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    if functions := arguments_of(wrapped, args, kwargs).get("available_functions"):
        guarded = {name: partial(_call_function, name, each) for name, each in functions.items()}
        args, kwargs = replace_argument(args, kwargs, functions, guarded)
    return wrapped(*args, **kwargs)


SEAMS = [in_subclasses("crewai.llms.base_llm:BaseLLM", call=_call_model, acall=_call_model)]
