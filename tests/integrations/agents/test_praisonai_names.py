"""The manual says which names of `praisonaiagents.hooks` we have, and which we lack."""

import dataclasses
import inspect
import re
from typing import Unpack, get_args, get_origin

import pytest

import otelhooks as oh
from tests.support.programs import ROOT


@pytest.fixture
def theirs():
    from praisonaiagents import hooks

    return {name: getattr(hooks, name) for name in hooks.__all__}


def documented(*rows):
    """The code in each row of the page's tables whose first cell starts with one of `rows`."""
    lines = (ROOT / "docs/how-to/from-praisonai.md").read_text().splitlines()
    cells = (line.split("|")[2] for line in lines if line.startswith(tuple(f"| {r}" for r in rows)))
    return sorted(re.findall("`(.+?)`", "".join(cells)))


def parameter_names(function):
    """With the keys of its `**options: Unpack[Options]`."""
    for name, parameter in inspect.signature(function).parameters.items():
        if get_origin(parameter.annotation) is Unpack:
            yield from get_args(parameter.annotation)[0].__annotations__
        else:
            yield name


def lacking_parameters(name, theirs, ours):
    known = set(parameter_names(ours))
    return [f"{name}({key}=)" for key in inspect.signature(theirs).parameters if key not in known]


def lacking_parts(name, theirs, ours):
    yield from lacking_parameters(name, theirs, ours)
    if not isinstance(theirs, type):
        return
    fields = dataclasses.fields(theirs) if dataclasses.is_dataclass(theirs) else ()
    instance = ours if name == "HookEvent" else ours()
    for member in {*dir(theirs), *(field.name for field in fields)} - {*dir(str)}:
        if member.startswith("_"):
            continue
        if not hasattr(instance, member):
            yield f"{name}.{member}"
        elif inspect.isroutine(method := getattr(theirs, member, None)):
            yield from lacking_parameters(f"{name}.{member}", method, getattr(ours, member))


def test_the_manual_lists_the_names_that_we_have_and_lack(theirs):
    assert documented("We have") == sorted(theirs.keys() & oh.__all__)
    assert documented("We lack") == sorted(theirs.keys() - oh.__all__)


def test_the_manual_lists_the_members_and_parameters_that_we_lack(theirs):
    shared = theirs.keys() & oh.__all__
    found = [part for n in shared for part in lacking_parts(n, theirs[n], getattr(oh, n))]
    assert documented("Missing") == sorted(found)


def test_every_spelling_of_its_events_gives_the_same_event(theirs):
    for name, member in theirs["HookEvent"].__members__.items():
        assert theirs["HookEvent"](name.lower()) is member
        assert oh.HookEvent(name.lower()) == oh.HookEvent[name] == member.value


def test_a_result_can_be_made_with_its_spellings():
    assert oh.HookResult.ask(reason="Sure?") == oh.HookResult.ask("Sure?")
    assert oh.HookResult(decision=None) == oh.HookResult.allow()
    with pytest.raises(TypeError, match="not as both"):
        oh.HookResult.ask("Sure?", reason="Really?")


def test_where_a_jobs_result_goes_is_empty_unless_given_and_stays_in_extra(registry):
    heard = []
    registry.on("job_completed")(heard.append)
    oh.fire_hook("job_completed", {"platform": "slack"}, registry=registry)
    (job,) = heard
    assert job.platform == "slack"
    assert job.deliver == ""
    assert job.extra == {"platform": "slack"}
