"""Declaring which of a library's functions a class of calls wraps, and how it reads them."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from otelhooks.patching import seams
from otelhooks.patching.seams import Declaration, Integration, Seam, split_target

_SHAPES = {
    inspect.CO_COROUTINE: "awaiting",
    inspect.CO_GENERATOR: "generator",
    inspect.CO_ASYNC_GENERATOR: "async_generator",
}
_ANY_SHAPE = sum(_SHAPES)
_CONTEXTS = {"asynccontextmanager": "async_context", "contextmanager": "sync"}


def shape_of(function: Any) -> str:
    """The name of the wrapper that fits `function`.

    A library's own decorator counts, since it may run a coroutine to its end. Another package's,
    such as an instrumentor's, must keep the shape of what it wraps, so we look through that.
    """
    if (code := getattr(function, "__code__", None)) is None:
        return "sync"
    if shape := _SHAPES.get(code.co_flags & _ANY_SHAPE):
        return shape
    if (inner := getattr(function, "__wrapped__", None)) is None:
        return "sync"
    if shape := _CONTEXTS.get(code.co_qualname.partition(".")[0]):
        return shape
    written_in = str(function.__globals__.get("__name__")).partition(".")[0]
    return "sync" if written_in == str(function.__module__).partition(".")[0] else shape_of(inner)


class Declarable:
    """A class with one object for each call, whose class methods are seams' wrappers."""

    reads: ClassVar[Mapping[str, Any]] = {}
    """Where each value is. A pair has the way to read a value, and the way to write it back."""
    readable: ClassVar[tuple[str, ...]] = ()
    """The keys that `reads` may have, which are options of `at`."""

    @classmethod
    def at(
        cls,
        *targets: str,
        shape: str | None = None,
        in_subclasses: bool = False,
        everywhere: bool = False,
        optional: bool = False,
        **options: Any,
    ) -> Declaration:
        """Wrap the functions `targets`, each as pkg.module:Class.method or pkg.module:function.

        Each of `options` is a key of `reads`, or the value for one of the class's attributes.
        """
        reads = {**cls.reads, **{k: v for k, v in options.items() if k in cls.readable}}
        attributes = {k: v for k, v in options.items() if k not in cls.readable}
        settable = {k for k in dir(cls) if k[0].islower() and not callable(getattr(cls, k))}
        for name, value in attributes.items():
            if name not in {"kind", "source", *settable}:
                known = ", ".join(cls.readable)
                raise TypeError(f"{cls.__name__}.at has no option {name!r}. It reads {known}")
            if callable(value):
                raise TypeError(f"{cls.__name__}.at takes a fixed {name}, not a function")
        if not targets:
            raise TypeError(f"{cls.__name__}.at needs a target")
        if shape not in (None, "sync", "async_context", *_SHAPES.values()):
            raise ValueError(f"shape is the name of a wrapper, such as 'awaiting', not {shape!r}")
        if attributes.get("calls") and (shape or in_subclasses):
            raise TypeError("calls takes neither shape nor in_subclasses")
        flags = {"everywhere": everywhere, "optional": optional}
        attributes |= {"reads": reads, "__module__": cls.__module__}
        return _Calls(cls, attributes, targets, shape or "wrapper", in_subclasses, flags)

    @classmethod
    def wrapper(cls, function: Any, instance: Any, args: Any, kwargs: Any) -> Any:
        """A seam's wrapper that sees whether `function` is sync, async or a generator."""
        return getattr(cls, shape_of(function))(function, instance, args, kwargs)


@dataclass(frozen=True)
class _Calls(Declaration):
    base: type[Declarable]
    attributes: Mapping[str, Any]
    targets: tuple[str, ...]
    wrapper_name: str
    in_subclasses: bool
    flags: Mapping[str, Any]

    def seams(self, integration: Integration) -> Iterator[Seam]:
        shared = {"source": integration.name, "control_flow": integration.control_flow}
        shared = {k: v for k, v in shared.items() if not getattr(self.base, k, None)}
        declared = type(self.base.__name__, (self.base,), {**shared, **self.attributes})
        wrapper: Callable[..., Any] = getattr(declared, self.wrapper_name)
        for owner, name in map(split_target, self.targets):
            if self.in_subclasses:
                seams.check_wrapper(wrapper)  # The integration sees only the seam's chooser.
                yield replace(seams.in_subclasses(owner, **{name: wrapper}), **self.flags)
            else:
                yield Seam(owner, name, wrapper, **self.flags)
