"""A call of a framework's tool."""

import asyncio
import inspect
from collections.abc import Callable, Collection, Coroutine, Mapping
from typing import Any, ClassVar, TypeVar

from otelhooks.core import loops, tool_ledger
from otelhooks.core.dispatch import run_now
from otelhooks.core.faults import unguarded
from otelhooks.core.interrupts import let_through
from otelhooks.core.registry import default
from otelhooks.core.results import HookDenied
from otelhooks.core.values import copied, differs
from otelhooks.kit.agents import skips_and_retries
from otelhooks.kit.agents.arguments import converted, with_originals
from otelhooks.kit.agents.runs import AgentRun
from otelhooks.kit.calls.invocation import Invocation, Reading
from otelhooks.kit.calls.library_call import LibraryCall
from otelhooks.operations.plain import fields_in, plain
from otelhooks.operations.tool_arguments import Arguments, Parameters
from otelhooks.patching.introspect import defaults_of
from otelhooks.patching.proxies import Overlay, StandIn, rebound

T = TypeVar("T")

_CHANGED_ELSEWHERE = (
    "otelhooks: the arguments of %s were changed outside this process, and no guard was asked"
    " about the new ones"
)


class ToolCall(LibraryCall):
    """A tool's call. Hooks can rewrite both ends, and the model reads a denial as its result."""

    kind = "tool"
    rewritable: tuple[str, ...] = ("tool_input",)
    injected: Collection[str] = ()
    """Set it to the names of the arguments that the library supplies, such as a state."""
    defaults: Mapping[str, Any] = {}
    """The arguments that hooks see only because the tool has a default for them."""
    calls: ClassVar[str | None] = None
    """The attribute of `self` that the target calls as the user's function."""

    _outer: Invocation | None = None
    """With `calls`, the call of the target. Paths start at its arguments."""
    _bound: Arguments | None = None
    """With no `input` to read, the call's own arguments."""
    _is_one_value = False
    """The input is no dict, so hooks see it under the key "input"."""
    readable = (*LibraryCall.readable, "input", "id", "schema", "function")
    readable += ("output", "failure", "refusal", "raises_denials")

    def __init__(self, function: Any, instance: Any, args: Any, kwargs: Any) -> None:
        if type(instance) is Invocation:
            self._outer, instance = instance, instance.instance
        super().__init__(function, instance, args, kwargs)

    @classmethod
    def wrapper(cls, function: Any, instance: Any, args: Any, kwargs: Any) -> Any:
        """With `calls`, the method runs on an overlay of `self` that has a guarded function."""
        guard = super().wrapper
        if cls.calls is None:
            return guard(function, instance, args, kwargs)
        outer = Invocation(function, instance, args, kwargs)
        stand_in = StandIn(getattr(instance, cls.calls), lambda f, _, a, k: guard(f, outer, a, k))
        return rebound(function, Overlay(instance, **{cls.calls: stand_in}))(*args, **kwargs)

    @classmethod
    def _check_definition(cls) -> None:
        super()._check_definition()
        if cls.calls is not None and "input" in cls.reads:
            raise TypeError("give input or calls, not both")

    @classmethod
    def _check_target(cls, function: Any) -> None:
        super()._check_target(function)
        if cls.calls is not None and cls.calls not in inspect.unwrap(function).__code__.co_names:
            raise LookupError(f"its {function.__name__} does not call self.{cls.calls}")

    def read(self, reading: Reading | None, **more: Any) -> Any:
        if self._outer is None:
            return super().read(reading, **more)
        return self._outer.read(reading, **more, operation=self)

    # For subclasses to override.

    def fields(self) -> Mapping[str, Any] | None:
        function = self.declared("function")
        if "input" in self.reads:
            given = self.declared("input")
            given = {} if given is None else given
            self._is_one_value = fields_in(given) is None
            given = {"input": given} if self._is_one_value else given
        else:
            named = Parameters(self._function, is_bound=self._outer is not None)
            self._bound = Arguments(named, tuple(self._args), self._kwargs)
            given = self._bound.by_name(may_be_changed=False)
        name, call_id, schema = map(self.declared, ("name", "id", "schema"))
        if self._bound is not None and default.table.guards("before_tool", name):
            self._bound.warn_if_unnamed(name)
        return self.tool(name, given, call_id, schema, function and defaults_of(function))

    def has_span(self) -> bool:
        run = AgentRun.current()
        return (run is None or run.has_span()) and super().has_span()

    def pass_on(self, arguments: dict[str, Any]) -> None:
        """The hooks have changed the arguments: have the tool run with these, which are plain data.

        If the library has converted the arguments already, use `validated` in their place.
        """
        arguments = with_originals(arguments, self._real, self.data.tool_input)
        if "input" in self.reads:
            self._write("input", arguments.get("input") if self._is_one_value else arguments)
        elif self._bound is None:
            raise NotImplementedError(f"{type(self).__name__} has its own fields, and no pass_on")
        else:
            args, self._kwargs = self._bound.call_for(arguments)
            self._args = list(args)

    def output_of(self, result: Any) -> Any:
        """What the after-hooks see of the result. Call `failed` if it reports a failure."""
        if failure := self.declared("failure", result=result):
            self.failed(failure)
        return self.declared("output", result=result) if "output" in self.reads else result

    def with_output(self, result: Any, output: Any) -> Any:
        """`result`, with the output as the hooks have changed it."""
        return self._write("output", output, result=result) if "output" in self.reads else output

    def refusal(self, text: str) -> Any:
        """A result of the tool that gives the model `text`."""
        return self.declared("refusal", text=text) if "refusal" in self.reads else text

    # For subclasses to use.

    @staticmethod
    def is_guarded() -> bool:
        """Whether any hook could deny or rewrite a tool's call or its result."""
        hooks = (*default.table.route("before_tool"), *default.table.route("after_tool"))
        return any(not hook.is_passive for hook in hooks)

    @staticmethod
    def will_ask_about(name: str) -> None:
        """A seam will see the calls of this tool, even if no run of ours is around its requests."""
        tool_ledger.covered.add(name)

    @staticmethod
    def never_ran(name: str, call_id: str | None = None) -> None:
        """The library has answered this call without running the tool, so no guard missed it."""
        tool_ledger.settle(name, call_id)

    @staticmethod
    def refusal_text(call: Any, reason: str | None) -> str:
        """What the model hears of a denial. `call` is the payload of either end's event."""
        has_run = call.event_name == "after_tool"
        what = "The result of {} was withheld" if has_run else "The call of {} was denied"
        return f"{what.format(call.tool_name)}: {reason or 'by policy'}"

    def tool(
        self,
        name: str,
        arguments: Any,
        call_id: Any = None,
        schema: Any = None,
        defaults: Mapping[str, Any] | None = None,
    ) -> dict[str, Any]:
        """What `fields` returns for a tool call.

        `arguments` are the values that the function will get, in a dict or a model. Hooks see them
        as `plain` data. What they lack is added from `defaults`, or from the JSON `schema`.
        Guards get them converted by that schema, and so does the tool that they allow.
        """
        if (reached := skips_and_retries.reached.get()) is not None and not reached:
            reached.append(name)
        arguments = fields_in(arguments)
        properties = (schema or {}).get("properties") or {}
        in_schema = {
            key: about["default"]
            for key, about in properties.items()
            if isinstance(about, Mapping) and "default" in about
        }
        listed = {**in_schema, **(defaults or {})}
        self.defaults = {key: plain(listed[key]) for key in listed if key not in arguments}
        self._real = {**arguments, **self.defaults}
        shown = self._offered = plain(self._real)
        if schema and (guards := default.table.guards("before_tool", name)):
            # A server would read "false" as False. `before` passes this on, as it does a rewrite.
            shown = converted(shown, schema, with_defaults=False)
            if all(guard.is_passive for guard in guards):  # A dry run must change nothing.
                self._offered = shown
        return {"tool_name": name, "tool_input": copied(shown), "call_id": call_id}

    def validated(self, validate: Callable[..., Any], sent: Any = None, /, **injected: Any) -> Any:
        """The hooks' rewrite, converted by the library's validator. Call it in `pass_on`.

        `validate` is pydantic's `model_validate` or `validate_python`, or takes the same arguments.
        It gets the rewrite with `injected`, and returns a model or a dict, in which each value that
        the hooks left alone is put back as it was. If it raises, the tool must not run.
        `sent` has the model's own arguments, for a validator that can't read its own output.
        """
        wanted = self.data.tool_input
        try:
            valid = validate({**copied(wanted), **injected}, by_alias=False, by_name=True)
        except Exception as error:
            let_through(error)
            given = {**self._before_conversion(sent if isinstance(sent, dict) else {}), **injected}
            valid = validate(given, by_alias=True, by_name=True)
        valid = with_originals(valid, self._real, wanted)
        if (fields := fields_in(valid)) is not None:
            # After-hooks, and a seam further in, are to know the call by what really runs.
            runs_with = {name: value for name, value in fields.items() if name not in injected}
            self._lifecycle.fields["tool_input"] = plain(runs_with)
        return valid

    def _before_conversion(self, sent: Mapping[str, Any]) -> dict[str, Any]:
        """The rewrite, with what it left alone in the form that passed validation the first time.

        Plain data may not: a strict date is no text, and `limit: int = None` was never validated.
        """
        given = copied(dict(self.data.tool_input))
        for name, real in self._real.items():
            if name in given and not differs(given[name], self._offered[name]):
                given[name] = sent.get(name, real)
                if given[name] is None and name not in sent:
                    del given[name]
        return given

    def failed(self, why: object) -> None:
        self.set(tool_error=str(why))
        super().failed(why)

    def before(self) -> None:
        if (in_progress := self._lifecycle.scope.call) is not None:
            in_progress.injected = self.injected
        self._pass_changes_on()

    async def ask_guards_alone(self) -> None:
        """In place of `start`, for new arguments of a call that is an operation already."""
        await self._lifecycle.ask_guards_alone(awaited=True)
        self._pass_changes_on()

    def ran_unasked(self) -> None:
        """Warn that the tool has run with arguments that no guard was asked about."""
        if default.table.guards("before_tool", name := self.data.tool_name):
            unguarded("before_tool", "not_asked", _CHANGED_ELSEWHERE, name)

    def _pass_changes_on(self) -> None:
        if differs(self.data.tool_input, self._offered):
            defaults, wanted = self.defaults, self.data.tool_input.items()
            self.pass_on({k: v for k, v in wanted if k not in defaults or differs(v, defaults[k])})

    def returned(self, result: Any) -> None:
        self._output = self.output_of(result)
        self.set(tool_output=copied(self._output))

    def after(self, result: Any) -> Any:
        if "tool_output" in self.results and differs(self.data.tool_output, self._output):
            return self.with_output(result, self.data.tool_output)
        return result

    def denied(self, denial: HookDenied) -> Any:
        if self.declared("raises_denials"):
            raise denial
        return self.refusal(self.refusal_text(self.data, denial.reason))


def on_callers_loop(
    loop: asyncio.AbstractEventLoop | None, step: Callable[..., Coroutine[Any, Any, T]]
) -> T:
    """Run a step, such as a tool call's `start`, from a thread that `loop` is awaiting.

    An async guard may use what belongs to that loop. With no guard, the step runs in this thread.
    """
    if loop is None or not loop.is_running() or loops.is_running() or not ToolCall.is_guarded():
        return run_now(step(awaited=False))
    return asyncio.run_coroutine_threadsafe(step(awaited=True), loop).result()
