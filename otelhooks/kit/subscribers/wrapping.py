"""Reading the arguments of a library's function, and making one to take its place."""

import inspect
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractContextManager, aclosing, nullcontext
from functools import partial
from types import FunctionType
from typing import Any

from otelhooks.kit.calls.invocation import Reading
from otelhooks.patching import introspect
from otelhooks.patching.engine import Missing

__tracebackhide__ = True  # Hides these frames from pytest's tracebacks.

Args = tuple[Any, ...]
Kwargs = dict[str, Any]

_NO_BLOCK = nullcontext()


def check_is_plain(original: Any) -> None:
    if not inspect.isfunction(original):
        raise Missing(f"a {type(original).__name__} can't be wrapped: it is no Python function")


def position(function: Any, name: str) -> int | None:
    """Where the parameter is among the positional arguments, if it can be there at all."""
    found = introspect.parameters(function)
    if name not in found:
        if inspect.Parameter.VAR_KEYWORD in introspect.variadic_names(function).values():
            return None
        raise Missing(f"its {function.__name__} has no parameter {name}, only {', '.join(found)}")
    return None if found[name].kind is inspect.Parameter.KEYWORD_ONLY else list(found).index(name)


def reader(function: Any, reading: Reading) -> Callable[[Args, Kwargs], Any]:
    """As `Invocation.read` for the calls of `function`, but worked out once, for speed."""
    if callable(reading):
        readers = {name: reader(function, name) for name in introspect.parameters(reading)}
        return lambda args, kwargs: reading(**{k: v(args, kwargs) for k, v in readers.items()})
    name, _, rest = reading.partition(".")
    at = position(function, name)

    def read(args: Args, kwargs: Kwargs) -> Any:
        value = args[at] if at is not None and at < len(args) else kwargs.get(name)
        if not rest:
            return value
        if "." in rest or hasattr(value, "keys"):
            return introspect.field(value, rest)
        return getattr(value, rest, None)  # As `field` would, and quicker.

    return read


def as_function(method: Any) -> Any:
    """What to call with the instance as the first argument."""
    return method if type(method) is FunctionType else partial(_call_method, method)


def _call_method(method: Any, instance: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Bind it first, since it may be another seam's wrapper, which must be told the instance."""
    try:
        return method.__get__(instance)(*args, **kwargs)
    finally:
        del args, kwargs  # As in `of_the_same_kind`.


def of_the_same_kind(
    original: Any,
    call: Callable[..., Any],
    finish: Callable[[Any, Any], Any] | None = None,
    block: Callable[[Args, Kwargs], AbstractContextManager[object]] = lambda *_: _NO_BLOCK,
) -> Any:
    """A function that is sync, async or a generator as `original` is, and does what `call` does.

    That happens inside `block(args, kwargs)`. The result goes through `finish(args[0], result)`.
    """

    def function(*args: Any, **kwargs: Any) -> Any:
        try:
            with block(args, kwargs):
                result = call(*args, **kwargs)
            return finish(args[0] if args else None, result) if finish else result
        finally:
            # The function may raise an error that it was given. Its traceback holds this frame,
            # and that cycle would keep all the arguments alive until a garbage collection.
            del args, kwargs

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        with block(args, kwargs):
            result = await call(*args, **kwargs)
        return finish(args[0] if args else None, result) if finish else result

    def generator(*args: Any, **kwargs: Any) -> Any:
        with block(args, kwargs):
            return (yield from call(*args, **kwargs))

    async def async_generator(*args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        with block(args, kwargs):
            async with aclosing(call(*args, **kwargs)) as items:
                async for item in items:
                    yield item

    if inspect.iscoroutinefunction(original):
        return coroutine
    if inspect.isgeneratorfunction(original):
        return generator
    return async_generator if inspect.isasyncgenfunction(original) else function
