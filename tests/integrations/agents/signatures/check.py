"""Generates tools, and checks in one framework that guards see what the function gets.

Run as `check.py FRAMEWORK`. The adapter `with_FRAMEWORK.py` has `run(function, prompt)`, sync or
async, which gives an agent `function` as its one tool and runs it on the scripted model. An adapter
with no model can call the tool with `sent_in(prompt)`. It may list in `LACKS` the `KINDS`, or
"alias", that its library can't make a tool of.
"""

import asyncio
import atexit
import contextlib
import copy
import dataclasses
import datetime
import enum
import gc
import importlib
import inspect
import json
import sys
from collections import Counter
from typing import Annotated, Any, NamedTuple

from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st
from pydantic import AfterValidator, BaseModel, Field

import otelhooks

validations = []


def to_cents(euros):
    """Gives another value each time, so that a second validation shows."""
    validations.append(euros)
    return euros * 100


class Speed(enum.Enum):
    FAST = "fast"
    SLOW = "slow"


class Address(BaseModel):
    city: str = Field(alias="cityName")
    floor: int = 3


class Order(BaseModel):
    to: Address
    express: bool = True
    speed: Speed = Speed.SLOW


class Kind(NamedTuple):
    annotation: Any
    default: Any
    sent: list
    """What a model may send. Some are not valid."""


KINDS = {
    "int": Kind(int, 7, [1, "2", 3.0, "many"]),
    "float": Kind(float, 0.5, [1.5, "2.5", 4, "some"]),
    "bool": Kind(bool, True, [False, "false", "true", "perhaps"]),
    "str": Kind(str, "usual", ["a", "12", ["b"]]),
    "optional": Kind(int | None, None, [5, "6", None]),
    "enum": Kind(Speed, Speed.SLOW, ["fast", "slow", "warp"]),
    "date": Kind(datetime.date, datetime.date(2020, 1, 1), ["2021-02-03", "2022-03-04", "soon"]),
    "list": Kind(list[int], [9], [[1, 2], ["3", "4"], "[5, 6]"]),
    "validated": Kind(Annotated[int, AfterValidator(to_cents)], 8, [1, "2", "free"]),
    "model": Kind(
        Order,
        Order(to=Address(cityName="Oslo")),
        [
            {"to": {"cityName": "Rome"}},
            {"to": {"cityName": "Bern", "floor": "4"}, "express": "false", "speed": "fast"},
            {"to": {"cityName": "Riga", "floor": "top"}},
        ],
    ),
}
LEFT_OUT = object()


class Argument(NamedTuple):
    name: str
    kind: str
    has_alias: bool
    has_default: bool
    sent: Any

    @property
    def sent_as(self):
        return f"{self.name}Alias" if self.has_alias else self.name

    def parameter(self):
        annotation, default, _ = KINDS[self.kind]
        if self.has_alias:
            annotation = Annotated[annotation, Field(alias=self.sent_as)]
        default = default if self.has_default else inspect.Parameter.empty
        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        return inspect.Parameter(self.name, kind, default=default, annotation=annotation)


@st.composite
def signatures(draw, first_kind, lacks):
    """Two or more arguments, since some libraries spread the fields of an only one."""
    arguments = []
    for name in ("first", "second", "third")[: draw(st.integers(2, 3))]:
        kinds = [kind for kind in KINDS if kind not in lacks] if arguments else [first_kind]
        kind = draw(st.sampled_from(kinds))
        has_alias, has_default = "alias" not in lacks and draw(st.booleans()), draw(st.booleans())
        sent = draw(st.sampled_from([*KINDS[kind].sent[:2], *[LEFT_OUT] * has_default]))
        arguments.append(Argument(name, kind, has_alias, has_default, sent))
    return sorted(arguments, key=lambda argument: argument.has_default)


def as_data(value):
    if isinstance(value, BaseModel) or dataclasses.is_dataclass(value):
        value = vars(value)
    if isinstance(value, dict):
        return {name: as_data(each) for name, each in value.items()}
    if isinstance(value, list):
        return [as_data(each) for each in value]
    if isinstance(value, datetime.date):
        return value.isoformat()
    return value.value if isinstance(value, enum.Enum) else value


def sent_in(prompt):
    return json.loads(prompt.removeprefix("use act "))


def call(adapter, arguments, guard=None):
    """What the function got in each of its calls, when the model sends `arguments`."""
    signature, got = inspect.Signature([each.parameter() for each in arguments]), []

    def act(*args, **kwargs):
        """Act."""
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        got.append(dict(bound.arguments))
        return "done"

    act.__signature__ = signature
    act.__annotations__ = {name: each.annotation for name, each in signature.parameters.items()}
    sent = {each.sent_as: each.sent for each in arguments if each.sent is not LEFT_OUT}
    validations.clear()
    with contextlib.ExitStack() as stack:
        if guard is not None:
            stack.callback(otelhooks.remove_hook, otelhooks.add_hook("before_tool", guard))
        stack.enter_context(contextlib.suppress(Exception))  # Some raise for invalid arguments.
        if inspect.iscoroutine(running := adapter.run(act, f"use act {json.dumps(sent)}")):
            asyncio.run(running)
    return got


def check_what_the_guard_sees(adapter, arguments):
    unguarded, validated, seen = call(adapter, arguments), list(validations), []
    got = call(adapter, arguments, lambda call: seen.append(copy.deepcopy(call.tool_input)))
    assert repr(got) == repr(unguarded)
    assert validations == validated
    if got:
        # As JSON, in which 1 is neither 1.0 nor true.
        assert json.dumps(seen, sort_keys=True) == json.dumps(as_data(got), sort_keys=True)
    return got


def check_a_rewrite(adapter, arguments, target, value):
    """The function gets what it would if the model had sent `value`, or runs in neither case."""
    instead = [each._replace(sent=value) if each is target else each for each in arguments]
    expected = call(adapter, instead)
    rewrite = json.loads(json.dumps(value).replace("cityName", "city"))
    got = call(adapter, arguments, lambda call: call.tool_input.update({target.name: rewrite}))
    assert as_data(got) == as_data(expected)
    assert [type(each[target.name]) for each in got] == [type(e[target.name]) for e in expected]
    return got


def check_kind(adapter, kind, counts):
    @seed(kind)
    @settings(
        max_examples=5,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(signatures(kind, getattr(adapter, "LACKS", ())), st.data())
    def check(arguments, data):
        if not (got := check_what_the_guard_sees(adapter, arguments)):
            return
        counts["ran"] += 1
        target = next(each for each in arguments if each.name == "first")
        shown = as_data(got[0][target.name])
        value = data.draw(st.sampled_from([v for v in KINDS[kind].sent if v != shown]))
        has_run = check_a_rewrite(adapter, arguments, target, value)
        counts["rewritten" if has_run else "refused"] += 1

    ran_before = counts["ran"]
    check()
    assert counts["ran"] > ran_before, f"no tool ran with the kind {kind}"


def main(adapter):
    counts = Counter()
    for kind in KINDS:
        if kind not in getattr(adapter, "LACKS", ()):
            check_kind(adapter, kind, counts)
    sys.stdout.write(f"\nCOUNTS {json.dumps(counts)}\n")  # In one write: threads may print too.


if __name__ == "__main__":
    atexit.register(gc.freeze)  # Python's last garbage collection would take a second.
    main(importlib.import_module(f"with_{sys.argv[1]}"))
