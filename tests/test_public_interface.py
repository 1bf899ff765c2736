"""`public_interface.txt` pins what the manual shows, so that none of it changes by accident.

After a change that the changelog explains, run this test with `REPIN=1` to write the file anew.
"""

import dataclasses
import enum
import inspect
import os
import re
from importlib.metadata import distribution
from pathlib import Path
from typing import get_origin

import pytest

import otelhooks
import otelhooks.testing
from otelhooks import kit, rules, settings
from otelhooks.cli import cli
from otelhooks.core import events
from otelhooks.core.subscriptions import HookOptions
from otelhooks.loading import catalogue
from otelhooks.telemetry import names
from tests.support.programs import ROOT
from tests.telemetry.drops import DROPS

PINNED = Path(__file__).with_name("public_interface.txt")
REPIN = bool(os.environ.get("REPIN"))
KIT_PAGES = [*ROOT.glob("docs/reference/kit*.md"), ROOT / "docs/how-to/adding-an-integration.md"]
USER_PAGES = set(ROOT.glob("docs/**/*.md")) - {*KIT_PAGES, ROOT / "docs/reference/architecture.md"}
MADE_BY_US = (otelhooks.Operation, otelhooks.Patch, otelhooks.HookInput)
"""The manual shows no constructor for these."""
RECORDING = Path(__file__).parent / "released" / "0.1.0" / "recording"
METADATA = {
    "label": "greeter",
    "name": "Greeter",
    "description": "Says hello",
    "version": "1.0",
    "compatible_framework_version": ">=0.1",
    "authors": ["someone"],
}


def signature(function):
    found = inspect.signature(function)
    bare = [p.replace(annotation=p.empty) for p in found.parameters.values() if p.name[0] != "_"]
    text = str(found.replace(parameters=bare, return_annotation=found.empty))
    return re.sub(r"<.*?>(?=[,)])", "...", text)


def code_words(pages):
    """Every word that these pages have in a code block or between backticks."""
    code = (re.findall(r"```.*?```|`.*?`", page.read_text(), re.S) for page in pages)
    return {word for spans in code for word in re.findall(r"\w+", " ".join(spans))}


def describe(name, value):
    is_a_function = callable(value) and not (isinstance(value, type) or get_origin(value))
    return name + (signature(value) if is_a_function else "")


def describe_class(name, cls, public, shown):
    """What it inherits from another `public` class is pinned there, and not again here."""
    yield name
    if isinstance(cls, enum.EnumType):
        yield from (f"{name}.{key} = {member}" for key, member in cls.__members__.items())
        return
    bases = [base for base in cls.__mro__[1:] if base in public]
    inherited = {each for base in bases for each in base.__mro__}
    yield from (f"{name} extends {base.__name__}" for base in bases)
    own = [c for c in cls.__mro__ if c not in inherited and c.__module__.startswith("otelhooks")]
    members = {key for c in own for key in (*vars(c), *inspect.get_annotations(c))}
    for key in members & shown:
        if not key.startswith("_"):
            yield describe(f"{name}.{key}", getattr(cls, key, None))
    if "__init__" in members and not issubclass(cls, MADE_BY_US):
        yield describe(f"{name}.__init__", cls.__init__)


def names_of(module, pages, prefix=""):
    shown = code_words(pages)
    shown |= {f"a_{word}" for word in shown}  # Each of an observer's methods has an async twin.
    values = {name: getattr(module, name) for name in module.__all__ if name in shown}
    public = [value for value in values.values() if isinstance(value, type)]
    for name, value in values.items():
        if not isinstance(value, type):
            yield describe(prefix + name, value)
        elif value.__name__ != name:
            yield f"{prefix}{name} is {value.__name__}"
        else:
            yield from describe_class(prefix + name, value, public, shown)


def interface():
    yield from names_of(otelhooks, USER_PAGES)
    yield from names_of(otelhooks.testing, [*USER_PAGES, *KIT_PAGES])
    yield from names_of(kit, KIT_PAGES, "kit.")
    yield from (f"hook option {name}" for name in HookOptions.__optional_keys__)
    yield f"entry point group {catalogue.GROUP}"
    for command in (cli.get_command(None, name) for name in cli.list_commands(None)):
        yield from (f"otelhooks {command.name} {param.opts[0]}" for param in command.params)
    yield from (
        f"setting {name} = {getattr(settings.Settings(), name)!r}" for name in settings.PARSERS
    )
    for rule in (rules.KanbanRule, rules.JobsRule, rules.BusRule):
        yield from (f"rule {rule.__name__}.{field.name}" for field in dataclasses.fields(rule))
    for member, synonyms in events._SYNONYMS.items():
        yield from (f"event {synonym} is {member}" for synonym in synonyms)
    for key, value in vars(names).items():
        if re.fullmatch("[A-Z][A-Z_]+", key):
            yield (
                f"telemetry {value!r}"
                if isinstance(value, str)
                else f"metric {value.name} {value.unit}"
            )


def hook_class(without=None):
    metadata = {key: value for key, value in METADATA.items() if key != without}
    return type("Greeter", (otelhooks.BaseEventHook,), metadata)


def instance_attributes(captured):
    """The documented attributes that a class doesn't show, looked for on real instances."""

    class Board:
        def get_task(self, task_id): ...
        def move_task(self, task_id, status): ...

    patch = otelhooks.patch_kanban(Board)
    patch.undo()
    hook = otelhooks.load_hook(hook_class())
    otelhooks.unload_hook(hook)
    with otelhooks.operation("step") as operation:
        pass
    otelhooks.add_hook("before_tool", lambda _: False)
    with pytest.raises(otelhooks.HookDenied) as denied, otelhooks.operation("tool"):
        pass
    for name, instance, attributes in [
        ("Patch", patch, ["status", "reason"]),
        ("BaseEventHook", hook, ["config", "logger"]),
        ("Operation", operation, ["data"]),
        ("HookDenied", denied.value, ["decision", "reason", "by"]),
        ("Captured", captured, ["events", "spans", "errors", "registry"]),
    ]:
        yield from (f"{name}.{key}" for key in attributes if hasattr(instance, key))


def class_hook_metadata():
    """An attribute counts if a class can't be loaded without it."""
    for key in METADATA:
        try:
            otelhooks.load_hook(hook_class(without=key))
        except otelhooks.HookLoadError:
            yield f"BaseEventHook.{key}"


def entry_points(programs):
    """Those that we offer, and the group in which we find other packages' class hooks."""
    for entry in distribution("otelhooks").entry_points:
        yield f"entry point {entry.group} {entry.name}"
    group = "otelhooks.hooks"
    programs.write("Name: greeter\nVersion: 1", "greeter-1.dist-info/METADATA")
    programs.write(f"[{group}]\ngreeter = greeter:Greeter", "greeter-1.dist-info/entry_points.txt")
    programs.write("print('imported')", "greeter.py")
    source = "import otelhooks; otelhooks.configure(plugins=['greeter'])"
    if programs.python(source).stdout == "imported\n":
        yield f"entry point group {group}"


def pytest_plugin(request):
    yield from (f"pytest fixture {name}" for name in request.fixturenames if "otelhooks" in name)
    marks = (line.partition(":")[0] for line in request.config.getini("markers"))
    yield from (f"pytest mark {mark}" for mark in marks if mark.startswith("otelhooks"))


def drops():
    """Each of these has a test that brings it about."""
    for item, reason in DROPS:
        yield from (f"drop item {item}", f"drop reason {reason}")


def json_keys(value, path):
    if isinstance(value, list):
        for item in value:
            yield from json_keys(item, f"{path}[]")
    elif isinstance(value, dict) and not path.endswith((".events", ".endings")):  # Keyed by data.
        for key, item in value.items():
            yield f"{path}.{key}"
            yield from json_keys(item, f"{path}.{key}")


def report_keys(programs, report):
    """The released recording has no drop and no job that waited, so a second one supplies them."""
    source = """
        from otelhooks import add_hook, fire_hook
        add_hook("a.b", lambda _: fire_hook("a.b") and None)
        fire_hook("a.b")
        fire_hook("job_started", {"job_id": "j", "wait_ms": 1})
    """
    programs.run(source, "--out", "out")
    for folder in (RECORDING, "out"):
        yield from json_keys(report(folder), "report --json ")


def test_the_public_interface_is_as_pinned(programs, report, request, otelhooks_capture):
    found = {
        *interface(),
        *instance_attributes(otelhooks_capture),
        *class_hook_metadata(),
        *entry_points(programs),
        *pytest_plugin(request),
        *drops(),
        *report_keys(programs, report),
    }
    if REPIN:
        PINNED.write_text("".join(f"{line}\n" for line in sorted(found)))
    assert sorted(found) == PINNED.read_text().splitlines()
