"""One call at several seams is one operation, and another call inside it is not."""

import pytest

from otelhooks import add_hook, tool
from otelhooks.kit import ToolCall


class Framework(ToolCall):
    source = "framework"

    def fields(self):
        return self.tool(self.instance, {"path": self.arguments["path"]})


@tool
def read(path, context=None):
    return path


@pytest.mark.parametrize(
    ("name", "inside", "asked"),
    [
        ("read", lambda path: read(path, object()), ["a"]),
        ("read", lambda path: read("b"), ["a", "b"]),
        ("read", lambda path: read(path, context="more data"), ["a", "a"]),
        ("other", lambda path: read(path), ["a", "a"]),
    ],
    ids=["the same", "another value", "a further value", "another name"],
)
def test_guards_are_asked_once_about_each_call(telemetry, name, inside, asked):
    paths = []
    add_hook("before_tool", lambda call: paths.append(call.tool_input["path"]))
    Framework.sync(inside, name, ("a",), {})
    assert (paths, len(telemetry.spans("execute_tool"))) == (asked, len(asked))
