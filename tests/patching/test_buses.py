"""Home-made buses, of the shapes that people write."""

import asyncio
import copy
import enum
import gc
import heapq
import inspect
import pickle
import threading
import types
import weakref
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import pytest

import otelhooks


class Listed:
    def __init__(self):
        self.subscribers = []

    def subscribe(self, function):
        self.subscribers.append(function)

    def unsubscribe(self, function):
        self.subscribers = [each for each in self.subscribers if each is not function]

    def publish(self, event):
        for each in self.subscribers[:]:
            each(event)


class Topics:
    def __init__(self):
        self.__topics = defaultdict(list)

    def subscribe(self, function):
        self.__topics["paid"].append(function)

    def unsubscribe(self, function):
        self.__topics["paid"] = [f for f in self.__topics["paid"] if f is not function]

    def emit(self, event):
        for each in self._listeners(event):
            each(event)

    def _listeners(self, topic):
        return self.__topics.get("*", []) + self.__topics.get(topic, [])

    publish = emit


class Patterns:
    def __init__(self):
        self.routes = {"paid": {}}

    def subscribe(self, function):
        self.routes["paid"][function] = None

    def unsubscribe(self, function):
        del self.routes["paid"][function]

    def publish(self, event):
        for pattern, functions in self.routes.items():
            for each in list(functions) if pattern == event else ():
                each(event)


class Ranked(Listed):
    def subscribe(self, function):
        self.subscribers += [(len(self.subscribers), function)]

    def unsubscribe(self, function):
        self.subscribers = [pair for pair in self.subscribers if pair[1] is not function]

    def publish(self, event):
        for _, each in sorted(self.subscribers, key=lambda pair: pair[0]):
            each(event)


@dataclass
class Subscription:
    callback: object


@dataclass(slots=True)
class Records:
    entries: list = field(default_factory=list)

    def subscribe(self, function):
        self.entries.append(Subscription(function))

    def unsubscribe(self, function):
        self.entries[:] = [each for each in self.entries if each.callback is not function]

    def publish(self, event):
        for each in tuple(self.entries):
            each.callback(event)


class Weak(Listed):
    def subscribe(self, function):
        self.subscribers.append(weakref.ref(function))

    def unsubscribe(self, function):
        self.subscribers = [each for each in self.subscribers if each() is not function]

    def publish(self, event):
        for reference in self.subscribers:
            if (each := reference()) is not None:
                each(event)


class Gathering(Listed):
    def publish(self, event):
        asyncio.run(self._dispatch(event))

    async def _dispatch(self, event):
        await asyncio.gather(*(self._run(each, event) for each in self.subscribers))

    async def _run(self, function, event):
        await function(event) if inspect.iscoroutinefunction(function) else function(event)


class Pooled(Listed):
    def publish(self, event):
        with ThreadPoolExecutor(1) as pool:
            for each in self.subscribers:
                pool.submit(each, event)


class OnTheClass:
    subscribers = ()

    @classmethod
    def subscribe(cls, function):
        cls.subscribers += (function,)

    @classmethod
    def unsubscribe(cls, function):
        cls.subscribers = tuple(each for each in cls.subscribers if each is not function)

    @classmethod
    def publish(cls, event):
        for each in cls.subscribers:
            each(event)


def as_a_module():
    source = """
handlers = {"paid": []}

def subscribe(function):
    handlers["paid"].append(function)

def unsubscribe(function):
    handlers["paid"] = [each for each in handlers["paid"] if each is not function]

def publish(event):
    for each in handlers[event]:
        each(event)
"""
    module = types.ModuleType("shop.events")
    exec(source, vars(module))
    return module


@pytest.fixture
def patch():
    made = []
    yield lambda *args, **rule: made.append(otelhooks.patch_bus(*args, **rule)) or made[-1]
    for each in made:
        each.undo()


def timed(telemetry):
    calls = Counter()
    for point in telemetry.points("otelhooks.handler.duration"):
        calls[point.labels["otelhooks.subscriber"].rpartition(".")[2]] += point.count
    return calls


def events(telemetry):
    return {p.labels["otelhooks.event"]: p.count for p in telemetry.points("otelhooks.events")}


@pytest.mark.parametrize(
    ("make", "event"),
    [
        *((kind, f"{kind.__name__}.publish") for kind in (Listed, Ranked, Records, Weak, Pooled)),
        (OnTheClass, "OnTheClass.publish"),
        (Gathering, "Gathering._dispatch"),
        (Topics, "Topics.paid"),
        (Patterns, "Patterns.paid"),
        (as_a_module, "events.paid"),
    ],
)
def test_subscribers_from_before_and_after_the_patch_are_timed_and_can_leave(
    telemetry, patch, make, event
):
    bus, heard = make(), []

    def early(event):
        heard.append("early")

    def once(event):
        heard.append("once")
        bus.unsubscribe(once)

    bus.subscribe(early)
    assert patch(bus).status == "applied"
    bus.subscribe(once)
    bus.publish("paid")
    bus.publish("paid")
    bus.unsubscribe(early)
    bus.publish("paid")
    assert heard == ["early", "once", "early"]
    assert (timed(telemetry), events(telemetry)) == ({"early": 2, "once": 1}, {event: 2})
    alive = weakref.ref(early)
    del early
    gc.collect()
    assert alive() is None


def test_a_subscriber_finds_the_bus_as_it_would_without_us(telemetry, patch):
    patch(Listed)
    bus, seen = Listed(), []
    container = bus.subscribers

    def inspect_the_bus(event):
        bus.subscribe(len)
        copies = (copy.copy(bus.subscribers), copy.deepcopy(bus.subscribers), [*bus.subscribers])
        seen.extend(each[0] is inspect_the_bus and type(each) is list for each in copies)
        seen.append(repr(bus.subscribers) == repr(container))

    bus.subscribe(inspect_the_bus)
    bus.publish("paid")
    assert seen == [True] * 4
    assert bus.subscribers is container and container[0] is inspect_the_bus and container[1] is len


def test_what_the_publishing_code_stores_or_returns_is_the_programs_own(telemetry, patch):
    class Once(Listed):
        def publish(self, event):
            for each in self.subscribers:
                if each(event):
                    self.unsubscribe(each)
                    yielded = each
            return [yielded], pickle.dumps(yielded)

    patch(Once)
    bus = Once()
    bus.subscribers = [len, print]
    (returned,), pickled = bus.publish("paid")
    assert returned is len and pickle.loads(pickled) is len
    assert len(bus.subscribers) == 1 and bus.subscribers[0] is print
    assert timed(telemetry) == {"len": 1, "print": 1}


def test_publications_that_overlap_in_threads_are_all_timed(telemetry, patch):
    patch(Listed)
    bus, together = Listed(), threading.Barrier(4, timeout=30)
    container = bus.subscribers
    bus.subscribe(lambda event: together.wait())
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(bus.publish, range(400)))
    assert timed(telemetry) == {"<lambda>": 400}
    assert bus.subscribers is container


def test_a_topic_may_be_a_class_or_an_enum_and_a_wildcard_is_no_second_event(telemetry, patch):
    class Bus:
        def publish(self, topic):
            for each in [*self.topics[topic], *self.topics["*"]]:
                each("")

    patch(Bus)
    bus, kind = Bus(), enum.Enum("Kind", ["PAID"])
    bus.topics = {kind.PAID: [len], Subscription: [len], "*": [repr]}
    bus.publish(kind.PAID)
    bus.publish(Subscription)
    assert events(telemetry) == {"Bus.paid": 1, "Bus.Subscription": 1}
    assert timed(telemetry) == {"len": 2, "repr": 2}


class Town:
    def __init__(self, *people):
        self.people = people

    def shout(self, news):
        for person in self.people:
            person.gossip(news)

    def send_bill(self):
        pass


class Person:
    def gossip(self, news):
        pass


def test_a_rule_names_what_convention_cannot_find(telemetry, patch):
    patch(Town, publish="shout", subscribers="people", call="gossip")
    Town(Person()).shout("news")
    assert (timed(telemetry), events(telemetry)) == ({"gossip": 1}, {"Town.shout": 1})


@pytest.mark.parametrize(
    ("target", "rule", "reason"),
    [
        (Person, {}, "no method has a conventional name"),
        (Town, {"publish": "shuot"}, "it has no 'shuot'"),
        (as_a_module, {}, "it is a function"),
    ],
)
def test_a_rule_that_cannot_apply_says_why(patch, warnings_logged, target, rule, reason):
    assert patch(target, **rule).status == "missing"
    assert reason in warnings_logged()[0]


def test_a_rule_that_timed_nothing_says_so_at_the_end(telemetry, patch, warnings_logged):
    patch(Town)
    patch(Listed)
    Town(Person()).shout("news")
    bus = Listed()
    bus.subscribe(len)
    bus.publish("paid")
    otelhooks.shutdown()
    (warning,) = warnings_logged()
    assert ":Town timed no subscriber" in warning


class ById(Listed):
    def publish(self, event):
        return [{id(len): "known"}[id(each)] for each in self.subscribers]


class Heap(Listed):
    def subscribe(self, function):
        heapq.heappush(self.subscribers, function)

    def publish(self, event):
        return ["known" for _ in self.subscribers]


@pytest.mark.parametrize(("kind", "why"), [(ById, "id()"), (Heap, "heapq")])
def test_a_bus_that_would_notice_is_left_alone(telemetry, patch, warnings_logged, kind, why):
    patch(kind)
    bus = kind()
    bus.subscribe(len)
    assert bus.publish("paid") == ["known"]
    assert why in warnings_logged()[0]


def test_a_bus_in_the_script_is_named_on_the_command_line_and_heard_from_a_child(programs):
    source = """
        import os, time

        class Bus:
            subscribers = []

            def publish(self):
                for each in self.subscribers:
                    each()

        Bus.subscribers.append(lambda: time.sleep(0.25))
        os.wait() if os.fork() else Bus().publish()
    """
    summary = programs.run(source, "--bus", "app:Bus").stderr
    assert "waiting at app.py:11 in <lambda>" in summary and "The rule" not in summary
