"""Declaring which of a library's functions a class of calls wraps, and how it reads them."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from otelhooks.kit.calls.invocation import Reading
from otelhooks.patching import seams
from otelhooks.patching.seams import Declaration, Integration, Seam, split_target

_SHAPES = {
    inspect.CO_COROUTINE: "awaiting",
    inspect.CO_GENERATOR: "generator",
    inspect.CO_ASYNC_GENERATOR: "async_generator",
}
_ANY_SHAPE = sum(_SHAPES)


def shape_of(function: Any) -> str:
    """The name of the wrapper that fits `function`. Under a decorator, the decorator counts."""
    if (code := getattr(function, "__code__", None)) is None:
        return "sync"
    if code.co_qualname.startswith("asynccontextmanager."):
        return "async_context"
    return _SHAPES.get(code.co_flags & _ANY_SHAPE, "sync")


class Declarable:
    """A class with one object for each call, whose class methods are seams' wrappers."""

    reads: ClassVar[Mapping[str, Reading | tuple[Reading, Reading]]] = {}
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
        settable = {"kind", "source"} | {k for k in dir(cls) if not callable(getattr(cls, k))}
        if unknown := sorted(attributes.keys() - settable):
            known = ", ".join(cls.readable)
            raise TypeError(f"{cls.__name__}.at has no option {unknown[0]!r}. It reads {known}")
        if not targets:
            raise TypeError(f"{cls.__name__}.at needs a target")
        if shape not in (None, "sync", "async_context", *_SHAPES.values()):
            raise ValueError(f"shape is the name of a wrapper, such as 'awaiting', not {shape!r}")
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
        names_by_owner: dict[str, list[str]] = {}
        for owner, name in map(split_target, self.targets):
            names_by_owner.setdefault(owner, []).append(name)
        for owner, names in names_by_owner.items():
            if self.in_subclasses:
                seams.check_wrapper(wrapper)
                seam = seams.in_subclasses(owner, **dict.fromkeys(names, wrapper))
                yield replace(seam, **self.flags)
            else:
                yield from (Seam(owner, name, wrapper, **self.flags) for name in names)
