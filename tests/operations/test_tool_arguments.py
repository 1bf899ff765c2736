"""A function under `@tool` gets the arguments of its call, but for what a hook changes."""

import functools
import operator

import pytest

from otelhooks import add_hook, tool
from otelhooks.core import tool_ledger
from otelhooks.core.registry import default


def spied(function):
    """Has the signature of `function`, and returns the call that it gets."""
    return functools.wraps(function)(lambda *args, **kwargs: (args, kwargs))


def every_kind(a, b=2, /, c=3, *rest, d=4, **options):
    return a, b, c, rest, d, options


def two(first, second): ...


CALLS = [
    (every_kind, [[1]], {}, {"a": [1], "b": 2, "c": 3, "d": 4, "rest": ()}),
    (every_kind, [1], {"d": [], "c": 0}, {"a": 1, "b": 2, "c": 0, "d": [], "rest": ()}),
    (
        every_kind,
        [1],
        {"a": 5, "b": 6, "rest": 7, "**a": 8},
        {"a": 1, "b": 2, "c": 3, "d": 4, "rest": (), "**a": 5, "**b": 6, "**rest": 7, "****a": 8},
    ),
    (two, [], {"second": 2}, {"second": 2}),
    (two, [1, 2], {"timeout": 3}, {"first": 1, "second": 2, "timeout": 3}),
    (two, [1], {}, {"args": (1,)}),
    (two, [1, 2, 3], {"args": 4}, {"args": (1, 2, 3), "**args": 4}),
    (two, [1, 2], {"first": 3}, {"args": (1, 2), "first": 3}),
]


@pytest.mark.parametrize("is_guarded", [False, True])
@pytest.mark.parametrize(("function", "args", "kwargs", "shown"), CALLS)
def test_the_call_is_passed_on_as_it_was_and_guards_see_every_value(
    function, args, kwargs, shown, is_guarded, warnings_logged
):
    seen = []
    if is_guarded:
        add_hook("before_tool", lambda call: seen.append(call.tool_input))
    got_args, got_kwargs = tool(spied(function))(*args, **kwargs)
    assert list(map(id, got_args)) == list(map(id, args))
    assert [(k, id(v)) for k, v in got_kwargs.items()] == [(k, id(v)) for k, v in kwargs.items()]
    assert seen == [shown] * is_guarded
    assert len(warnings_logged()) == (is_guarded and "args" in shown)


def test_a_call_that_does_not_fit_raises_the_functions_own_error():
    with pytest.raises(TypeError, match=r"two\(\) missing 1 required positional argument"):
        tool(two)(1)


def test_a_built_in_with_no_signature_can_be_a_tool():
    assert tool(max)(1, -2, key=abs) == -2


@pytest.mark.parametrize(
    ("args", "kwargs", "changes", "call"),
    [
        ([1], {}, {"a": True}, ((True,), {})),
        ([1], {}, {"b": 9}, ((1, 9), {})),
        ([1], {}, {"c": 9}, ((1,), {"c": 9})),
        ([1, 2, 3], {}, {"c": 9, "new": 8}, ((1, 2, 9), {"new": 8})),
        ([1], {"c": 0}, {"rest": [9]}, ((1, 2, 0, 9), {})),
        ([1], {"a": 5}, {"a": 9}, ((9,), {"a": 5})),
        ([1], {"a": 5}, {"**a": 9}, ((1,), {"a": 9})),
    ],
)
def test_a_rewrite_reaches_its_parameter_and_no_other(args, kwargs, changes, call):
    add_hook("before_tool", lambda call: call.tool_input.update(changes))
    assert repr(tool(spied(every_kind))(*args, **kwargs)) == repr(call)


def test_removing_an_argument_shifts_no_other():
    removed = ["b"]
    add_hook("before_tool", lambda call: call.tool_input.__delitem__(removed[0]))
    assert tool(every_kind)(1, 7, 8, 9) == (1, 2, 8, (9,), 4, {})
    removed[0] = "a"
    with pytest.raises(TypeError, match="removed the required argument 'a'"):
        tool(every_kind)(1, 7)


def test_a_change_in_place_to_a_default_holds_for_that_call_alone():
    add_hook("before_tool", lambda call: call.tool_input["tags"].append("checked"))
    label = tool(lambda tags=[]: list(tags))
    assert label() == label() == ["checked"]


def test_a_call_that_was_allowed_earlier_keeps_its_own_objects():
    add_hook("before_tool", lambda call: False)
    allowed = {"first": [1], "second": 2}
    tool_ledger.allow(
        {"tool_name": "two"}, [(allowed, allowed)], default.table.route("before_tool"), "k"
    )
    assert tool(spied(two))(first := [1], 2)[0][0] is first


@pytest.mark.parametrize(
    ("decorate", "seen"),
    [
        (lambda f: lambda *args: f("db", *args), {"args": ("rm",)}),
        (lambda f: lambda *args: operator.call(f, *args), {"first": "rm", "second": "ls"}),
    ],
)
def test_a_default_does_not_hide_that_a_decorator_shifts_the_arguments(decorate, seen):
    def run(first, second="ls"):
        pass

    asked = []
    add_hook("before_tool", lambda call: asked.append(call.tool_input))
    tool(functools.wraps(run)(decorate(run)))("rm")
    assert asked == [seen]
