"""Finding the methods that publish, and wrapping them."""

import re
from inspect import isfunction
from types import ModuleType
from typing import Any

from otelhooks import rules
from otelhooks.core import probes
from otelhooks.core.faults import contained
from otelhooks.core.subscriptions import is_async
from otelhooks.patching.buses.home_made.publication import Publication
from otelhooks.patching.buses.home_made.survey import Survey
from otelhooks.patching.buses.home_made.views import without_stand_ins
from otelhooks.patching.buses.systems.system import EventSystem
from otelhooks.patching.engine import Missing, Patch, once, with_subclasses, wrap_methods
from otelhooks.patching.proxies import Wrapper
from otelhooks.rules import BusRule

__tracebackhide__ = True  # From pytest's failures.

_PUBLISHES = re.compile(
    r"__call__|_?(a|async_)?(publish|emit|fire|dispatch|notify|trigger|broadcast|announce|deliver"
    r"|send|post|handle|invoke|call|raise_event|run_(hook|callback|handler)s?)(_\w+|[A-Z]\w*)?"
)


def patch_bus(target: object, **rule: Any) -> Patch:
    """Time the subscribers of an event bus. `target` is a class, a module or "pkg.module:Class".

    Conventional names need no `rule`. A target that is not imported yet is patched then.
    """
    is_named = isinstance(target, str) or isfunction(target)
    return apply(rules.make(BusRule, target if is_named else _kind(target), rule))


def apply(rule: BusRule) -> Patch:
    def cover(patch: Patch, target: Any) -> None:
        target = _kind(target)
        rules.check_names(rule, with_subclasses(target))
        system = EventSystem(patch._source())

        def choose(name: str, function: Any) -> Wrapper | None:
            publishes = name in rule.publish or _PUBLISHES.fullmatch(name)
            if not publishes or name in rule.ignore:
                return None
            return _wrapper(system, rule, function)

        if not wrap_methods(patch, target, choose):
            raise Missing("no method has a conventional name: name the one that calls with publish")

    return once(("bus", rule), rule.target, cover)


def _kind(target: object) -> object:
    """Many programs name their one bus, and not its class."""
    if isfunction(target):
        raise Missing("it is a function: give its class or module, and name it with publish")
    return target if isinstance(target, type | ModuleType) else type(target)


def _wrapper(system: EventSystem, rule: BusRule, function: Any) -> Wrapper:
    surveys: dict[type, Survey] = {}

    @contained
    def publication_by(bus: object) -> Publication | None:
        kind = bus if isinstance(bus, type) else type(bus)
        if kind not in surveys:
            surveys[kind] = Survey(kind, function, rule)
        return Publication(system, surveys[kind], bus) if surveys[kind].names else None

    def publish(wrapped: Any, bus: Any, args: Any, kwargs: Any) -> Any:
        if probes.active is None or (publication := publication_by(bus)) is None:
            return wrapped(*args, **kwargs)
        with publication:
            return without_stand_ins(wrapped(*args, **kwargs))

    async def apublish(wrapped: Any, bus: Any, args: Any, kwargs: Any) -> Any:
        if probes.active is None or (publication := publication_by(bus)) is None:
            return await wrapped(*args, **kwargs)
        with publication:
            return without_stand_ins(await wrapped(*args, **kwargs))

    return apublish if is_async(function) else publish
