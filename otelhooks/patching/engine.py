"""Wrapping other people's functions: now or at import, undoably, and without failing an import."""

import inspect
import sys
from collections.abc import Callable, Hashable
from functools import partial, reduce, wraps
from types import FunctionType, ModuleType
from typing import Any, Literal

import wrapt

from otelhooks.core.faults import contained, warn_once
from otelhooks.core.interrupts import let_through
from otelhooks.core.replacing import Undo, UndoStack, replace_attribute
from otelhooks.patching import import_hooks, proxies, script_classes
from otelhooks.patching.off_switch import BOARD_EVENTS, JOB_EVENTS, WAITING, Events, off_switch
from otelhooks.patching.proxies import Wrapper
from otelhooks.patching.rule_report import RuleReport

patches: list["Patch"] = []
"""Every patch that has not been undone."""

_by_key: dict[Hashable, "Patch"] = {}

_RULES: dict[str, Events] = {"kanban": BOARD_EVENTS, "jobs": JOB_EVENTS, "bus": ()}
"""Each kind of rule, and the events that it fires."""

_CANT_PATCH = "otelhooks: can't patch %s (%s): %s"

exactly_covered: set[object] = set()
"""Classes and modules that an integration announces for. A generic rule would double them."""


class Missing(Exception):
    """What a patch needs is not there."""


class Replacements(UndoStack):
    """What one patch has changed."""

    def __init__(self) -> None:
        super().__init__()
        self.wrapped: set[tuple[Any, str]] = set()
        """The owner and name of each function. A wrapper that is not listed passes calls on."""

    def run(self) -> None:
        self.wrapped.clear()
        super().run()


class Patch:
    """What `patch_kanban`, `patch_jobs` and `patch_bus` return.

    Attributes:
        status (str): `pending` until the target is imported, or while `OTEL_SDK_DISABLED` holds it
            back. Then `applied`, or `missing` if it can't be patched. `undone` after `undo`.
        reason (str | None): Why it is pending or missing.
    """

    def __init__(self, kind: str, target: object, apply: Callable[["Patch", Any], None]) -> None:
        self.target = target if isinstance(target, str) else _describe(target)
        self.status: Literal["pending", "applied", "missing", "undone"] = "pending"
        self.reason: str | None = None
        # These two are for the code that applies the patch, and not for users.
        self.report = RuleReport(kind)
        self.undos = Replacements()
        self._apply = apply
        patches.append(self)
        if kind in _RULES:
            self.reason = WAITING
            off_switch.when_needed(_RULES[kind], partial(self._begin, target))
        else:
            self._begin(target)

    def _begin(self, target: object) -> None:
        if self.status == "undone":
            return
        if isinstance(target, str):
            module, _, path = target.partition(":")
            self._await(module, path.split(".") if path else [])
        else:
            self._try(lambda: target)

    def __repr__(self) -> str:
        return f"<Patch {self.target}: {self.status}{f' ({self.reason})' if self.reason else ''}>"

    def undo(self) -> None:
        """Remove this patch. Wrappers that others have put on the target stay."""
        if self.status != "undone":
            self.status, self.reason = "undone", None
            patches.remove(self)
            self.undos.run()

    def _await(self, module: str, path: list[str]) -> None:
        self.reason = f"{module} has not been imported"
        if module != "__main__":
            import_hooks.add(module, partial(self._found, path))
        if self.status == "pending" and script_classes.is_script(module):
            self._found(path, sys.modules["__main__"], running=True)
        package, _, last = module.rpartition(".")
        if package and not path and last[0].isupper():  # "pkg.module.Class"
            self._await(package, [last])

    def _found(self, path: list[str], module: ModuleType, running: bool = False) -> None:
        def apply() -> None:
            if self.status == "pending":
                self._try(lambda: reduce(_member, path, module))

        running = running or script_classes.is_running(module)
        if running and path and path[0] not in vars(module):
            self.reason = f"{module.__name__} has not defined {path[0]}"
            script_classes.when_defined(module, path[0], apply)
        else:
            apply()

    def _try(self, find: Callable[[], object]) -> None:
        try:
            subject = self.report.subject = find()
            self.report.source = str(getattr(subject, "__name__", ""))
            self._apply(self, subject)
        except Exception as error:
            let_through(error)
            self.undos.run()
            plain = isinstance(error, Missing | AttributeError)
            self._give_up(str(error) if plain else repr(error))
        else:
            self.status, self.reason = "applied", None
            if self.report.kind:
                self._warn_of_early_imports()

    @contained
    def _warn_of_early_imports(self) -> None:
        """Warn of functions that a module imported before the patch, as they bypass our wrapper."""
        ours = [vars(owner)[name] for owner, name in self.undos.wrapped if is_a(owner, ModuleType)]
        originals = {id(each.__wrapped__) for each in ours if hasattr(each, "__wrapped__")}
        if not originals:
            return
        early = {
            f"{module.__name__}.{name}"
            for module in list(sys.modules.values())
            if type(module) is ModuleType
            for name, value in list(vars(module).items())
            if id(value) in originals and value.__module__ != module.__name__
        }
        if early:
            message = (
                "otelhooks: the rule for %s misses calls of %s: imported by name before the patch. "
                "Patch before that import, or call it through its module"
            )
            warn_once(
                (self.report.kind, self.target), message, self.target, ", ".join(sorted(early))
            )

    def _give_up(self, reason: str) -> None:
        self.status, self.reason = "missing", reason
        self._warn(reason)

    def _warn(self, reason: str) -> None:
        kind = self.report.kind
        warn_once(("patch", kind, self.target), _CANT_PATCH, self.target, kind, reason)


class SeamPatch(Patch):
    """The patch for one seam of an integration. `loss` says what it means if that is missing."""

    def __init__(
        self, integration: str, target: str, apply: Callable[[Patch, Any], None], loss: str
    ) -> None:
        self._integration, self._loss = integration, loss
        super().__init__("", target, apply)

    def give_up(self, reason: str) -> None:
        self._give_up(reason)

    def _warn(self, reason: str) -> None:
        key = ("patch", self._integration, self._loss)
        warn_once(key, _CANT_PATCH, self.target, self._integration, f"{reason}, so {self._loss}")


def once(key: tuple[Hashable, ...], target: object, apply: Callable[[Patch, Any], None]) -> Patch:
    """Make a patch, unless one with this `key` is in effect or pending. `key[0]` is its kind."""
    patch = _by_key.get(key)
    if patch is None or patch.status in ("missing", "undone"):
        patch = _by_key[key] = Patch(str(key[0]), target, apply)
    return patch


def wrap(patch: Patch, owner: Any, name: str, wrapper: Wrapper) -> None:
    """Wrap the function that `owner` defines as `name`, or override the one that it inherits."""
    wrapped = patch.undos.wrapped
    if (owner, name) in wrapped:
        return
    make = proxies.override if vars(owner).get(name) is None else proxies.member
    ours = make(owner, name, wrapper, lambda: (owner, name) in wrapped)
    patch.undos.add(replace_attribute(owner, name, ours))
    wrapped.add((owner, name))


def replace_functions(owner: Any, /, **makers: Callable[[Any], Any]) -> Undo:
    """Put the plain function `make(original)` in place of each, which costs less than a wrapper.

    If many patches share the replacements, drop the undo, and have them pass calls on while idle.
    """
    undos = UndoStack()
    for name, make in makers.items():
        original = inspect.getattr_static(owner, name)
        undos.add(replace_attribute(owner, name, wraps(original)(make(original))))
    return undos.run


def place_to_wrap(cls: type, definer: type) -> type:
    """Where to wrap a method that `cls` has from `definer`, which may be `cls` itself.

    That is where it is defined, so that subclasses share one wrapper. But the whole process uses
    the standard library's classes, so `cls` gets an override of its own in place of theirs.
    """
    is_standard = definer.__module__.partition(".")[0] in sys.stdlib_module_names
    return cls if is_standard else definer


def wrap_methods(patch: Patch, target: Any, choose: Callable[[str, Any], Wrapper | None]) -> bool:
    """Offer `choose` each function of a module, or each method of a class and of its subclasses.

    Returns whether anything was chosen.
    """
    if isinstance(target, ModuleType):
        for name, function in list(vars(target).items()):
            ours = is_a(function, FunctionType) and function.__module__.startswith(target.__name__)
            if ours and (wrapper := choose(name, function)):
                wrap(patch, target, name, wrapper)
        return bool(patch.undos.wrapped)
    if not isinstance(target, type):
        raise Missing(f"{target!r} is neither a class nor a module")

    def cover(cls: type) -> None:
        for definer in cls.__mro__:
            owner = definer if issubclass(definer, target) else place_to_wrap(cls, definer)
            for name, member in list(vars(definer).items()):
                function = member.__func__ if is_a(member, classmethod) else member
                if is_a(member, staticmethod):
                    patch.report.note_skipped(name, "it is a static method")
                if not is_a(function, FunctionType):
                    continue
                in_use = owner is definer or inspect.getattr_static(cls, name) is member
                if in_use and (wrapper := choose(name, function)):
                    wrap(patch, owner, name, _only_for(target, wrapper))

    for member in with_subclasses(target):
        cover(member)
    on_subclass(patch, target, cover)
    return bool(patch.undos.wrapped)


def with_subclasses(target: Any) -> list[Any]:
    """A module, or a class with all its subclasses so far."""
    subclasses: list[type] = type.__subclasses__(target) if isinstance(target, type) else []
    return [target, *(member for subclass in subclasses for member in with_subclasses(subclass))]


def cover_exactly(patch: Patch, target: object) -> None:
    exactly_covered.add(target)
    patch.undos.add(lambda: exactly_covered.discard(target))


def is_covered(store: object) -> bool:
    kind = store if isinstance(store, type) else type(store)
    return not exactly_covered.isdisjoint(
        (store,) if isinstance(store, ModuleType) else kind.__mro__
    )


def when_imported(module: str, then: Callable[[], object]) -> None:
    import_hooks.add(module, lambda _: then())


def is_a(value: object, kind: type) -> bool:
    """Like `isinstance`, even through a wrapper, but it doesn't make a lazy object load itself."""
    is_wrapped = issubclass(type(value), wrapt.FunctionWrapper)
    return isinstance(value, kind) if is_wrapped else issubclass(type(value), kind)


def _only_for(target: type, wrapper: Wrapper) -> Wrapper:
    def check(wrapped: Any, instance: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if issubclass(instance if isinstance(instance, type) else type(instance), target):
            return wrapper(wrapped, instance, args, kwargs)
        return wrapped(*args, **kwargs)

    return check


def on_subclass(patch: Patch, target: Any, cover: Callable[[type], None]) -> None:
    """Call `cover` with each subclass of `target` that is defined while `patch` is applied."""
    previous = vars(target).get("__init_subclass__")

    def init_subclass(cls: Any, /, **kwargs: Any) -> None:
        if previous is None:
            super(target, cls).__init_subclass__(**kwargs)
        else:
            previous.__get__(None, cls)(**kwargs)
        if patch.status == "applied":
            try:
                cover(cls)
            except Exception as error:
                let_through(error)
                warn_once(("patch", cls), "otelhooks: can't patch %s: %r", _describe(cls), error)

    patch.undos.add(replace_attribute(target, "__init_subclass__", classmethod(init_subclass)))


def _member(owner: Any, name: str) -> Any:
    """`getattr`, for a name such as "New|Old", with our own error.

    Python's would blame a circular import, since the module's import is not quite over.
    """
    for each in name.split("|"):
        if hasattr(owner, each):
            return getattr(owner, each)
    raise Missing(f"{_describe(owner)} has no attribute {name!r}")


def _describe(target: Any) -> str:
    if isinstance(target, type):
        return f"{target.__module__}:{target.__qualname__}"
    return str(getattr(target, "__name__", target))
