"""How an integration says what it wraps."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from inspect import iscoroutine
from typing import Any

from otelhooks.core.faults import contained
from otelhooks.core.probes import Outcome
from otelhooks.patching.proxies import Wrapper


class Declaration(ABC):
    """Describes a part of a library as data, from which the kit works out the seams."""

    @abstractmethod
    def seams(self, integration: "Integration") -> Iterable["Seam"]:
        """`integration` has what its declarations share: its name, packages and control flow."""


@dataclass(frozen=True)
class Seam(Declaration):
    """One function of a library, and our wrapper. If a release moves it, only this seam is lost."""

    target: str
    """As pkg.module:Class, or pkg.module for a function."""
    name: str
    wrapper: Callable[..., Any]
    """Called as `wrapper(wrapped, instance, args, kwargs)`, in place of the function."""
    _: KW_ONLY
    optional: bool = False
    """Don't warn if it is missing, since some supported releases or installations lack it."""
    covers: bool = False
    """The integration announces all that `target` does, so a user's rule for it is ignored."""
    everywhere: bool = False
    """Also wrap the copies that other modules have made with `from module import name`."""
    guards: bool = False
    """Guards are asked here, so the warning says so if it is lost. A `LibraryCall` implies it."""
    in_subclasses: bool = False
    """For the kit: `wrapper(name, function)` chooses the wrapper for each method of a subclass."""
    only_times: bool = False
    """For the kit: it is in place only while telemetry is on."""
    is_plain: bool = False
    """`wrapper(original)` returns a plain function, which is quicker to call."""
    at_setup: Callable[[], str] | None = None
    """It must be there when the program sets the library up, and can't be undone afterwards.

    So `otelhooks attach` leaves it out, and asks this what the program has that goes untimed, such
    as "pluggy's hooks". The answer is empty if there is nothing.
    """

    def seams(self, integration: "Integration") -> list["Seam"]:
        return [self]


class Integration:
    """All that otelhooks does for one library. It applies when one of `packages` is imported.

    `versions` are those that it was tested with: a PEP 440 specifier such as ">=2.1,<3", or a dict
    with one for each distribution. `otelhooks doctor` says when the installed one is outside them.
    `control_flow` names the library's exceptions that are no errors, with the outcome of each.
    """

    def __init__(
        self,
        name: str,
        packages: str | Iterable[str],
        seams: Iterable[Declaration],
        versions: str | Mapping[str, str] | None = None,
        *,
        control_flow: Mapping[str, Outcome] = {},
    ) -> None:
        self.name = name
        self.packages = (packages,) if isinstance(packages, str) else tuple(packages)
        self.versions = versions
        self.control_flow = control_flow
        declarations = [seams] if isinstance(seams, Declaration) else list(seams)
        if wrong := [each for each in declarations if not isinstance(each, Declaration)]:
            raise TypeError(f"each of seams is a Seam or a declaration, not {wrong[0]!r}")
        self.seams = tuple(seam for each in declarations for seam in each.seams(self))
        for seam in self.seams:
            check_wrapper(seam.wrapper)


def check_wrapper(wrapper: Callable[..., Any]) -> None:
    """Refuse at once what would otherwise only fail in a call, and leave that call unguarded."""
    if not callable(wrapper):
        raise TypeError(f"expected a Seam with a wrapper, which is a function, not {wrapper!r}")
    if isinstance(wrapper, type):
        name = wrapper.__name__
        raise TypeError(f"a seam's wrapper is a function such as {name}.sync, not the class")
    call_class = getattr(wrapper, "__self__", None)
    getattr(call_class, "_check_definition", lambda: None)()  # Only a `LibraryCall` has it.


def split_target(target: str) -> tuple[str, str]:
    """The owner and the name of a function, from pkg.module:Class.method or pkg.module:function."""
    module, _, path = target.partition(":")
    if not (module and path):
        raise ValueError(f"write pkg.module:Class.method or pkg.module:function, not {target!r}")
    owner, _, name = path.rpartition(".")
    return f"{module}:{owner}" if owner else module, name


def seams(target: str, **wrappers: Wrapper) -> list[Seam]:
    """Several seams on one target. Each keyword names a function."""
    return [Seam(target, name, wrapper) for name, wrapper in wrappers.items()]


def timing_seams(
    target: str,
    at_setup: Callable[[], str] | None = None,
    /,
    **makers: Callable[[Any], Callable[..., Any]],
) -> list[Seam]:
    """Seams that are in place only while telemetry is on, for functions that are called often.

    Each keyword names a function. `maker(original)` returns the plain function that replaces it.
    `at_setup` is as in `Seam`.
    """
    return [
        Seam(target, name, make, only_times=True, is_plain=True, at_setup=at_setup)
        for name, make in makers.items()
    ]


def in_subclasses(target: str, **wrappers: Wrapper) -> Seam:
    """A seam on the methods by which subclasses implement `target`, as tools and models do."""
    base = target.partition(":")[2]

    def choose(name: str, function: Any) -> Wrapper | None:
        return None if function.__qualname__ == f"{base}.{name}" else wrappers.get(name)

    return Seam(target, ", ".join(wrappers), choose, guards=True, in_subclasses=True)


def after(then: Callable[..., object]) -> Wrapper:
    """A wrapper that calls `then(instance, *args, **kwargs)` once the function has returned.

    For an async function, that is when it has been awaited.
    """

    async def finish(coroutine: Any, instance: Any, args: Any, kwargs: Any) -> Any:
        result = await coroutine
        contained(then)(instance, *args, **kwargs)
        return result

    def wrapper(wrapped: Any, instance: Any, args: Any, kwargs: Any) -> Any:
        result = wrapped(*args, **kwargs)
        if iscoroutine(result):
            return finish(result, instance, args, kwargs)
        contained(then)(instance, *args, **kwargs)
        return result

    return wrapper
