"""Programs are written against what `public_interface.txt` lists. Add to it, but change nothing."""

import dataclasses
import enum
import inspect
import re
from importlib.metadata import distribution
from pathlib import Path

import pytest

import otelhooks
import otelhooks.testing
from otelhooks import kit, rules, settings
from otelhooks.cli import cli
from otelhooks.core import events
from otelhooks.loading import catalogue
from otelhooks.telemetry import names
from tests.telemetry.test_drops import DROPS

PINNED = Path(__file__).with_name("public_interface.txt")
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


def describe(name, value):
    if isinstance(value, enum.EnumType):
        return [f"{name}.{key} = {member}" for key, member in value.__members__.items()]
    if not isinstance(value, type):
        return [name + (signature(value) if callable(value) else "")]
    if dataclasses.is_dataclass(value):
        fields = [f"{name}.{field.name}" for field in dataclasses.fields(value)]
        fields = [field for field in fields if "._" not in field]
    else:
        fields = []
    ours = [cls for cls in value.__mro__ if cls.__module__.startswith("otelhooks")]
    members = {key for cls in ours for key in vars(cls) if key[0] != "_"}
    if any("__init__" in vars(cls) for cls in ours) and value.__name__ not in (
        "Operation",
        "Patch",
    ):
        members.add("__init__")
    described = (describe(f"{name}.{key}", getattr(value, key)) for key in sorted(members))
    return [name, *fields, *(line for lines in described for line in lines)]


def interface():
    for module in (otelhooks, otelhooks.testing):
        for name in module.__all__:
            value = getattr(module, name)
            own_name = getattr(value, "__name__", name)
            yield from describe(name, value) if own_name == name else [f"{name} is {own_name}"]
    for name in kit.__all__:
        value = getattr(kit, name)
        is_a_type_alias = not isinstance(value, type) and not inspect.isfunction(value)
        yield from [f"kit.{name}"] if is_a_type_alias else describe(f"kit.{name}", value)
    yield f"entry point group {catalogue.GROUP}"
    for command in (cli.get_command(None, name) for name in cli.list_commands(None)):
        yield from (f"otelhooks {command.name} {param.opts[0]}" for param in command.params)
    yield from (
        f"setting {name} = {getattr(settings.Settings(), name)!r}" for name in settings.PARSERS
    )
    for rule in (rules.KanbanRule, rules.JobsRule):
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
    assert sorted(found) == PINNED.read_text().splitlines()
