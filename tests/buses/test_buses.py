"""Home-made buses, of the shapes that people write."""

import asyncio
import enum
import gc
import heapq
import inspect
import sys
import threading
import weakref
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import pytest

import otelhooks
from tests.buses import bus_module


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

    def emit(self, topic):
        for each in self._listeners(topic):
            each(topic)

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


class Entry:
    def __init__(self, function):
        self.function = function

    def __call__(self, *args):
        return self.function(*args)


def call_safely(handler, event):
    handler(event)


class ByHelpers:
    def __init__(self):
        self._entries = []

    def subscribe(self, function):
        def wrapper(event):
            function(event)

        self._entries.append((function, Entry(wrapper)))

    def unsubscribe(self, function):
        self._entries = [pair for pair in self._entries if pair[0] is not function]

    def publish(self, topic):
        for _, entry in self._entries:
            self._deliver(entry, topic)

    @staticmethod
    def _deliver(entry, topic):
        call_safely(entry, topic)


class ById(Listed):
    def publish(self, event):
        by_id = {id(each): {"fn": each, "filter": bool} for each in self.subscribers}
        for each in self.subscribers:
            match by_id[id(each)]:
                case {"fn": _} as entry if entry["filter"](event):
                    entry["fn"](event)


class Heap(Ranked):
    def subscribe(self, function):
        heapq.heappush(self.subscribers, (len(self.subscribers), function))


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
        (Gathering, "Gathering.publish"),
        (Topics, "Topics.paid"),
        (Patterns, "Patterns.publish"),
        (ById, "ById.publish"),
        (Heap, "Heap.publish"),
        (lambda: bus_module, "bus_module.paid"),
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


def test_the_subscriber_is_found_behind_the_buss_own_wrappers(telemetry, patch):
    patch(ByHelpers)
    bus = ByHelpers()
    bus.subscribe(len)
    bus.subscribe(repr)
    bus.publish("paid")
    assert (timed(telemetry), events(telemetry)) == ({"len": 1, "repr": 1}, {"ByHelpers.paid": 1})


def test_the_bus_only_ever_sees_the_programs_own_functions(telemetry, patch):
    class Careful(Listed):
        def publish(self, event, sender=None):
            self.caller = sys._getframe(1).f_code.co_name
            return {each: each(event) for each in self.subscribers if each is not sender}

    bus = Careful()
    publish, bus.subscribers = bus.publish, [len, repr]
    patch(Careful)
    (returned,) = publish("paid", sender=repr)
    assert returned is len and bus.caller.startswith("test_the_bus")
    assert timed(telemetry) == {"len": 1}


def test_a_later_subclass_is_timed_and_undo_puts_all_the_code_back(telemetry, patch):
    code = Listed.publish.__code__
    handle = patch(Listed)

    class Twice(Listed):
        def publish(self, event):
            super().publish(event)
            self.subscribers[0](event)

    bus = Twice()
    bus.subscribe(len)
    bus.publish("paid")
    handle.undo()
    bus.publish("paid")
    assert timed(telemetry) == {"len": 2} and Listed.publish.__code__ is code


def test_a_workers_calls_are_timed_although_their_event_is_unknown(telemetry, patch):
    class Queued(Listed):
        def publish(self, event):
            self.worker = threading.Thread(target=self._work, args=[event])

        def _work(self, event):
            for each in self.subscribers:
                threading.Thread(target=each, args=[event]).run()

    patch(Queued)
    bus = Queued()
    bus.subscribe(len)
    bus.publish("paid")
    bus.worker.run()
    (point,) = telemetry.points("otelhooks.handler.duration")
    assert (point.labels["otelhooks.event"], events(telemetry)) == ("Queued.call", {})


def test_publications_that_overlap_in_threads_are_all_timed(telemetry, patch):
    patch(Listed)
    bus, together = Listed(), threading.Barrier(4, timeout=30)
    bus.subscribe(lambda event: together.wait())
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(bus.publish, range(400)))
    assert timed(telemetry) == {"<lambda>": 400}


def test_a_topic_may_be_text_an_enum_a_class_or_an_object(telemetry, patch):
    patch(Topics)
    bus = Topics()
    bus._Topics__topics["*"] = [repr]
    for topic in "paid", enum.Enum("Kind", ["PAID"]).PAID, Entry, Entry(None), 7:
        bus.publish(topic)
    assert events(telemetry) == {"Topics.paid": 2, "Topics.Entry": 2, "Topics.emit": 1}


def test_a_subscriber_may_be_beside_the_bus_or_a_method_of_it(telemetry, patch):
    class Shop(Listed):
        def count(self, event):
            pass

    patch(Shop)
    patch(bus_module)
    shop = Shop()
    shop.subscribe(shop.count)
    shop.publish("paid")
    bus_module.subscribe(bus_module.unsubscribe)
    bus_module.publish("paid")
    bus_module.unsubscribe(bus_module.unsubscribe)
    assert timed(telemetry) == {"count": 1, "unsubscribe": 1}


class Town:
    def __init__(self, *people):
        self.people = people

    def shout(self, news):
        for person in self.people:
            person.gossip(news)


class Person:
    def gossip(self, news):
        pass


def test_a_rule_names_what_convention_cannot_find(telemetry, patch):
    patch(Town, publish="shout", call="gossip")
    Town(Person()).shout("news")
    assert (timed(telemetry), events(telemetry)) == ({"gossip": 1}, {"Town.shout": 1})


@pytest.mark.parametrize(
    ("target", "rule", "reason"),
    [
        (Town, {}, "it calls nothing that looks like a subscriber"),
        (Town, {"call": "gosip"}, "it never calls a 'gosip'"),
        ("tests.buses.bus_module:Buss", {}, "bus_module has no attribute 'Buss'"),
        (Town, {"publish": "shuot"}, "it has no 'shuot'"),
        (call_safely, {}, "it is a function"),
    ],
)
def test_a_rule_that_cannot_apply_says_why(patch, warnings_logged, target, rule, reason):
    assert patch(target, **rule).status == "missing"
    assert reason in warnings_logged()[0]


def test_a_rule_that_timed_nothing_says_so_at_the_end(telemetry, patch, warnings_logged):
    patch(Topics)
    patch(Listed)
    bus = Listed()
    bus.subscribe(len)
    bus.publish("paid")
    otelhooks.shutdown()
    (warning,) = warnings_logged()
    assert ":Topics timed no subscriber" in warning


def test_a_source_that_has_changed_is_never_run(programs):
    programs.write("def publish(handler):\n    return handler(1)", "bus.py")
    source = """
        import bus, otelhooks, pathlib
        pathlib.Path("bus.py").write_text("def publish(handler):\\n    return handler(2)")
        print(otelhooks.patch_bus(bus).reason, bus.publish(str))
    """
    assert programs.python(source).stdout.endswith("has changed since it was imported 1\n")


def test_a_bus_in_a_command_is_timed(programs):
    source = "class Bus:\n def emit(self, f): f('')\notelhooks.patch_bus(Bus); Bus().emit(len)"
    command = f"import otelhooks.auto\n{source}"
    assert "1 subscriber call" in programs.command(sys.executable, "-c", command, "arg").stderr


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
