"""One call of a method that publishes, during which the bus's containers are swapped for views."""

import sys
import weakref
from contextlib import suppress
from contextvars import ContextVar
from functools import partial
from typing import Any

from otelhooks.core import unpatched
from otelhooks.core.faults import contained
from otelhooks.core.process_changes import at_fork
from otelhooks.patching.buses.home_made import shapes, views
from otelhooks.patching.buses.home_made.places import Place
from otelhooks.patching.buses.home_made.survey import Survey
from otelhooks.patching.buses.home_made.views import View
from otelhooks.patching.buses.systems.system import EventSystem, Occurrence
from otelhooks.patching.proxies import StandIn

_current: ContextVar["Publication | None"] = ContextVar("otelhooks.publication", default=None)


class _Swaps:
    """Publications that overlap share one view, and the last to end puts the container back."""

    def __init__(self) -> None:
        self._reset()
        at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self._lock = unpatched.RLock()

    def enter(self, place: Place) -> View:
        with self._lock:
            found = place.read()
            view = found if type(found) is View else View(found, _for_the_reader, ())
            view._self_users += 1
            place.swap(found, view)
            return view

    def leave(self, place: Place, view: View) -> None:
        with self._lock:
            view._self_users -= 1
            found = place.read()
            if type(found) is not View or not found._self_users:
                # The bus may have built itself a new container out of stand-ins.
                place.swap(found, views.without_stand_ins(found))


_swaps = _Swaps()


class Publication:
    """While it is entered, the bus's publishing code finds stand-ins among its subscribers."""

    def __init__(self, system: EventSystem, survey: Survey, bus: object) -> None:
        self._system, self._survey = system, survey
        self._places = [place for place in survey.places(bus) if self._has_subscribers(place)]
        self._events: dict[object, Occurrence] = {}
        self._shown: dict[int, Any] = {}

    def __enter__(self) -> None:
        self._views = [(place, _swaps.enter(place)) for place in self._places]
        self._token = _current.set(self)

    @contained
    def __exit__(self, *_: object) -> None:
        for place, view in self._views:
            _swaps.leave(place, view)
        # A task that was started meanwhile has us in its context, and must keep nothing alive.
        self._views, self._places, self._shown = [], [], {}
        with suppress(ValueError):  # An abandoned coroutine is closed in another context.
            _current.reset(self._token)

    def show(self, topic: object, value: Any, key: object = None) -> Any:
        """What the publishing code gets for `value`. It is the same each time, so `is` holds."""
        if id(value) in self._shown:
            return self._shown[id(value)]
        if issubclass(type(value), StandIn | View):
            return value
        if isinstance(value, weakref.ref):
            shown: Any = StandIn(value, lambda *_: self.show(topic, value()))
        elif shapes.is_subscriber(value):
            shown = self._event(topic).timed(value)
        elif shapes.leads_to_subscribers(value, self._survey.calls):
            if topic is None and shapes.is_topic(key, value):
                topic = key
            shown = View(value, lambda: partial(self.show, topic), self._survey.calls)
        else:
            return value
        return self._shown.setdefault(id(value), shown)

    def _event(self, topic: object) -> Occurrence:
        """It counts once, even if it goes to the subscribers of a wildcard as well."""
        if topic not in self._events:
            name = self._survey.method if topic is None else topic
            self._events[topic] = self._system.event(name, counts=not self._events)
        return self._events[topic]

    def _has_subscribers(self, place: Place) -> bool:
        value, known = place.read(), self._survey.holds_subscribers
        if place.name not in known and shapes.has_items(value):
            known[place.name] = shapes.leads_to_subscribers(value, self._survey.calls)
        return known.get(place.name, False) and shapes.is_container(value)


def _for_the_reader() -> views.Show | None:
    """A view that is in the bus's own variable can be read by anyone."""
    publication, frame = _current.get(), sys._getframe(1)
    while frame.f_globals is vars(views) and frame.f_back is not None:
        frame = frame.f_back
    if publication is None or not publication._survey.is_publishing(frame):
        return None
    return partial(publication.show, None)
