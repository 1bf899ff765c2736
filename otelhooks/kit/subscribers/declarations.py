"""`Receivers` and `Hooks`: declarations of where a library keeps and calls its subscribers."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, ClassVar

from otelhooks.core.probes import Outcome
from otelhooks.kit.calls.invocation import Reading
from otelhooks.kit.subscribers.declared_seams import DeclaredSeams, Names, as_names
from otelhooks.kit.subscribers.stand_ins import Subscribers
from otelhooks.kit.subscribers.timer import Judge, Later
from otelhooks.patching.seams import Declaration, Integration, Seam

_PLACES = ("listed_by", "kept_in", "passed_as", "methods", "swapped", "applied_by")
_PATH = r"[^\W\d]\w*(\.[^\W\d]\w*)*"


@dataclass(frozen=True)
class Subscribed(Declaration):
    """What `Receivers` and `Hooks` share. docs/reference/kit-subscribers.md has the keywords."""

    target: str
    _: KW_ONLY
    listed_by: str | None = None
    kept_in: str | None = None
    passed_as: str | None = None
    methods: str | None = None
    swapped: Names = ()
    applied_by: str | None = None
    called_by: Names = ()
    event: Reading | None = None
    name: str | None = None
    names_are_public: bool = False
    when: Reading | None = None
    built_in: Names | None = None
    held_as: Names = ("func", "handler")
    control_flow: Mapping[str, Outcome] = field(default_factory=dict)
    judge: Judge | None = None
    inner: str | int | None = None
    yields: bool = False
    later: Later | None = None
    fails_open: bool = False
    is_frequent: bool = False
    options: Callable[[Any, Any], Mapping[str, Any]] | None = None

    _are_counted: ClassVar[bool]

    def __post_init__(self) -> None:
        if mistake := next(self._mistakes(), None):
            raise ValueError(f"{type(self).__name__}({self.target!r}): {mistake}")

    def _mistakes(self) -> Iterator[str]:
        if not re.fullmatch(rf"{_PATH}(:[\w.|]+)?", self.target):
            yield "write the target as pkg.module:Class, or pkg.module for its functions"
        places = [each for each in _PLACES if getattr(self, each)]
        if len(places) != 1:
            yield f"say where the subscribers are with exactly one of {', '.join(_PLACES)}"
        if places[0] in ("kept_in", "passed_as", "swapped", "applied_by") and not self.called_by:
            yield f"{places[0]} needs called_by, the functions that call the subscribers"
        if places[0] in ("kept_in", "methods", "swapped") and ":" not in self.target:
            yield f"{places[0]} needs a class as its target: pkg.module:Class"
        if self.methods and (self.called_by or self.when or isinstance(self.event, str)):
            yield "methods takes neither called_by, when, nor a path as its event"
        if self.swapped and (self.event or self.when):
            yield "swapped takes neither event nor when, since its stand-ins serve many events"
        if self.applied_by and self.inner is not None:
            yield "applied_by takes no inner, since the library chooses the subscriber's arguments"
        if self.event and self.name:
            yield "give event or name, not both"
        paths = [self.listed_by, self.kept_in, self.passed_as, self.applied_by]
        paths += [each for each in (self.event, self.when) if not callable(each)]
        for path in [*paths, *as_names(self.swapped), *as_names(self.called_by)]:
            if path is not None and not (isinstance(path, str) and re.fullmatch(_PATH, path)):
                yield f"{path!r} is neither a name nor a dotted path"
        for each in ("judge", "options", "later"):
            if not (getattr(self, each) is None or callable(getattr(self, each))):
                yield f"{each} is a function, not {getattr(self, each)!r}"
        try:
            re.compile(self.methods or "")
        except re.error as error:
            yield f"methods is no regular expression: {error}"

    def seams(self, integration: Integration) -> list[Seam]:
        packages = [package.partition(".")[0] for package in integration.packages]
        subscribers = Subscribers(
            integration.name,
            packages if self.built_in is None else as_names(self.built_in),
            held_as=as_names(self.held_as),
            control_flow={**integration.control_flow, **self.control_flow},
        )
        return DeclaredSeams(self, subscribers, self._are_counted).seams()


class Receivers(Subscribed):
    """An event system's subscribers. They are many and quick, so only slow ones get a span."""

    _are_counted = True


class Hooks(Subscribed):
    """A framework's hooks, callbacks, guardrails or middleware. Each call gets a span."""

    _are_counted = False
