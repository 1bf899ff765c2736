"""`Receivers` and `Hooks`, on a library that has each shape."""

import asyncio
import importlib.util
import inspect
import sys
import weakref
from pathlib import Path

import pytest

from otelhooks.kit import Hooks, Integration, Overlay, Receivers, Subscribers, Verdict, rebound
from otelhooks.patching.apply_seams import patch_seam

LIBRARY = Path(__file__).with_name("programs") / "post_office.py"
SIGNAL, EMITTER, OFFICE = (f"post_office:{name}" for name in ("Signal", "Emitter", "Office"))


@pytest.fixture
def library(monkeypatch, telemetry):
    spec = importlib.util.spec_from_file_location("post_office", LIBRARY)
    monkeypatch.setitem(sys.modules, "post_office", module := importlib.util.module_from_spec(spec))
    spec.loader.exec_module(module)
    return module


def declare(declaration, **options):
    integration = Integration("post", "post_office", [declaration], **options)
    return [patch_seam(seam, integration) for seam in integration.seams]


def calls(telemetry, event):
    return telemetry.count("otelhooks.handler.duration", {"otelhooks.event": f"post.{event}"})


def events(telemetry, event):
    return telemetry.count("otelhooks.events", {"otelhooks.event": f"post.{event}"})


def hear(*args, **kwargs):
    return "heard"


async def hear_later(*args):
    return "heard"


def test_listed_receivers_are_timed_and_their_event_is_counted_once(library, telemetry):
    declare(Receivers(SIGNAL, listed_by="live", event="self.name"))
    library.Signal(hear, hear, library.remember, name="paid").send(None)
    assert calls(telemetry, "paid") == 2
    assert events(telemetry, "paid") == 1
    assert telemetry.spans() == []


def test_the_program_gets_its_real_receivers_from_a_signal(library):
    declare(Receivers(SIGNAL, listed_by="live", called_by=["send", "asend"]))
    assert library.Signal(hear).live(None)[0] is hear
    assert library.Signal(hear).send(None)[0][0] is hear
    assert asyncio.run(library.Signal(hear_later).asend(None))[0][0] is hear_later


@pytest.mark.parametrize("event", ["self", "self.name"])
def test_a_signal_with_no_name_goes_by_its_variable(library, telemetry, event):
    declare(Receivers(SIGNAL, listed_by="live", event=event))
    office = library.Office(None)
    office.opened = library.Signal(hear)
    office.opened.send(office)
    assert calls(telemetry, "opened") == 1


def test_a_dict_of_lists_is_timed_whatever_its_entries_are(library, telemetry):
    declare(Receivers(EMITTER, kept_in="listeners", called_by="emit", event="topic"))
    emitter = library.Emitter()
    entries = [hear, weakref.ref(hear), library.Pair(1, hear), library.Entry(hear)]
    emitter.listeners["paid"] += entries
    emitter.emit("paid")
    assert calls(telemetry, "paid") == 4
    assert events(telemetry, "paid") == 1
    assert list(map(id, emitter.listeners["paid"])) == list(map(id, entries))


def test_a_private_topic_is_not_exported(library, telemetry):
    telemetry.instrument(capture="none")
    declare(Receivers(EMITTER, kept_in="listeners", called_by="emit", event="topic"))
    emitter = library.Emitter()
    emitter.listeners["ada"].append(hear)
    emitter.emit("ada")
    assert calls(telemetry, "emit") == 1


def test_a_listener_that_is_added_during_the_loop_is_still_called(library, telemetry):
    declare(Receivers(EMITTER, kept_in="listeners", called_by="emit", event="topic"))
    emitter = library.Emitter()
    emitter.listeners["paid"].append(lambda: emitter.listeners["paid"].append(hear))
    emitter.emit("paid")
    assert calls(telemetry, "paid") == 2


def test_what_the_sender_removes_or_stores_holds_nothing_of_ours(library):
    declare(Receivers(EMITTER, kept_in="listeners", called_by="emit_once"))
    emitter, stays = library.Emitter(), library.Entry(lambda: None)
    emitter.listeners["paid"] += [library.Entry(hear), stays]
    emitter.emit_once("paid")
    (left,) = emitter.listeners["paid"]
    assert left is stays


@pytest.mark.parametrize("declaration", [Receivers, Hooks])
def test_a_sender_that_passes_self_passes_the_real_object(library, declaration):
    declare(declaration(OFFICE, kept_in="on_sent", called_by="send"))
    given = []
    office = library.Office(
        lambda first, letter, office: given.extend([first, letter.office, office])
    )
    given.append(office.send().office)
    assert [each is office for each in given] == [True] * 4


def test_two_declarations_on_one_method_both_pass_the_real_sender(library, telemetry):
    for attribute in ("on_sent", "on_done"):
        declare(Hooks(OFFICE, kept_in=attribute, called_by="both"))
    given = []
    office = library.Office(lambda sender: given.append(sender))
    office.on_done = office.on_sent
    office.both()
    assert [each is office for each in given] == [True, True]
    assert len(telemetry.spans()) == 2


def test_a_sender_may_be_its_own_list(library, telemetry):
    declare(Receivers("post_office:Chain", kept_in="self", called_by="__call__"))
    given = []
    (chain := library.Chain([lambda sender: given.append(sender)]))()
    assert given[0] is chain
    assert calls(telemetry, "call") == 1


def test_a_built_in_subscriber_gets_the_real_sender_too(library):
    declare(Hooks(OFFICE, kept_in="on_sent", called_by="send"))
    (office := library.Office(library.remember)).send()
    assert library.remember.given[0] is office


def test_a_seam_written_by_hand_passes_the_real_sender_to_a_stand_in(library):
    given = []
    office = library.Office(lambda first, _, office: given.extend([first, office]))
    overlay = Overlay(office, on_sent=Subscribers("post").timed("sent", office.on_sent))
    rebound(office.send, overlay)()
    assert [each is office for each in given] == [True, True]


def test_a_librarys_adapter_gets_the_overlay_that_a_seam_gives_it(telemetry):
    overlay = Overlay(object(), func=hear)
    adapter = Subscribers("post").timed("sent", lambda entry: entry, subscriber=hear)
    assert adapter(overlay) is overlay
    assert len(telemetry.spans()) == 1


@pytest.mark.parametrize("place", ["kept_in", "swapped"])
def test_each_kind_of_method_stays_of_its_kind_and_is_timed(library, telemetry, place):
    async def drain():
        return [each async for each in library.Office(hear).arounds()]

    declare(Hooks(OFFICE, called_by=["asend", "rounds", "arounds"], **{place: "on_sent"}))
    assert inspect.iscoroutinefunction(library.Office.asend)
    assert inspect.isgeneratorfunction(library.Office.rounds)
    assert inspect.isasyncgenfunction(library.Office.arounds)
    assert asyncio.run(library.Office(hear_later).asend()) == "heard"
    assert list(library.Office(hear).rounds()) == ["heard"]
    assert asyncio.run(drain()) == ["heard"]
    assert calls(telemetry, "on_sent") == 3


def test_a_swapped_callback_is_timed_in_other_methods_and_then_put_back(library, telemetry):
    declare(Hooks(OFFICE, swapped="on_sent", called_by="work"))
    (office := library.Office(hear)).work()
    assert calls(telemetry, "on_sent") == 1
    assert office.on_sent is hear


def test_only_the_methods_that_a_user_overrides_are_timed(library, telemetry):
    declare(Hooks("post_office:Plugin", methods=r"on_\w+"))

    class Mine(library.Plugin):
        def on_open(self): ...

    Mine().on_open()
    Mine().on_close()
    assert [span.attributes["otelhooks.event"] for span in telemetry.spans()] == ["post.on_open"]


def test_a_passed_hook_is_judged_and_has_the_integrations_control_flow(library, telemetry):
    def refuse(result, _):
        return Verdict("deny") if result is False else None

    declared = Hooks("post_office", passed_as="check", called_by="deliver", judge=refuse)
    declare(declared, control_flow={"KeyError": "ask"})
    assert library.deliver("", lambda letter: False) is False
    with pytest.raises(KeyError):
        library.deliver("", check=lambda letter: {}[letter])
    assert library.deliver("") is None
    assert [span.outcome for span in telemetry.spans()] == ["deny", "ask"]


def test_an_async_object_still_looks_async(library, telemetry):
    class Check:
        async def __call__(self):
            return "heard"

    timed = Subscribers("post").timed("check", Check())
    assert inspect.iscoroutinefunction(timed.__call__)
    assert asyncio.run(timed()) == "heard"
    assert calls(telemetry, "check") == 1


def test_a_generator_hook_is_one_call_that_ends_with_its_last_step(library, telemetry):
    def around():
        return (yield "before")

    steps = Subscribers("post").timed("around", around)()
    assert inspect.isgenerator(steps)
    assert next(steps) == "before"
    assert calls(telemetry, "around") == 0
    with pytest.raises(StopIteration, match="after"):
        steps.send("after")
    assert calls(telemetry, "around") == 1


@pytest.mark.parametrize("keyword", ["event", "when", "options"])
def test_a_subscriber_runs_although_the_declarations_function_raises(
    library, internal_errors, keyword
):
    broken = {keyword: lambda *_: 1 / 0}
    declare(Hooks("post_office", passed_as="check", called_by="deliver", **broken))
    assert library.deliver("", hear) == "heard"
    assert isinstance(internal_errors.pop(), ZeroDivisionError)


@pytest.mark.parametrize(
    ("target", "keywords", "message"),
    [
        ("post office", {"listed_by": "live"}, "write the target as"),
        (SIGNAL, {}, "exactly one of"),
        (SIGNAL, {"listed_by": "live", "kept_in": "receivers"}, "exactly one of"),
        (SIGNAL, {"kept_in": "receivers"}, "kept_in needs called_by"),
        ("post_office", {"methods": "on_.*"}, "needs a class"),
        (SIGNAL, {"methods": "on_("}, "no regular expression"),
        (SIGNAL, {"listed_by": "live", "event": "self.name()"}, "neither a name nor a dotted"),
        (SIGNAL, {"listed_by": "live", "event": "self", "name": "paid"}, "not both"),
        (SIGNAL, {"listed_by": "live", "judge": "deny"}, "judge is a function"),
        (SIGNAL, {"applied_by": "apply"}, "applied_by needs called_by"),
        (SIGNAL, {"applied_by": "apply", "called_by": "send", "inner": 0}, "takes no inner"),
    ],
)
def test_a_malformed_declaration_is_refused_at_once(target, keywords, message):
    with pytest.raises(ValueError, match=message):
        Receivers(target, **keywords)


@pytest.mark.parametrize(
    ("keywords", "reason"),
    [
        ({"listed_by": "absent"}, "it has no absent"),
        ({"kept_in": "on_sent", "called_by": "work"}, "its work does not read self.on_sent"),
        ({"passed_as": "hook", "called_by": "send"}, "its send has no parameter hook, only self"),
        ({"kept_in": "on_sent", "called_by": "send", "event": "topic"}, "has no parameter topic"),
        ({"passed_as": "callback", "called_by": "sort"}, "a staticmethod can't be wrapped"),
    ],
)
def test_a_declaration_that_the_library_does_not_fit_warns_when_it_is_applied(
    library, warnings_logged, keywords, reason
):
    declare(Hooks(OFFICE, **keywords))
    assert reason in warnings_logged()[-1]
