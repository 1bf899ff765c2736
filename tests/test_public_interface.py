"""Programs are written against what `public_interface.txt` lists. Add to it, but change nothing."""

import dataclasses
import enum
import inspect
import re
from pathlib import Path

import otelhooks
import otelhooks.testing
from otelhooks import rules, settings
from otelhooks.cli import cli
from otelhooks.core import events
from otelhooks.telemetry import names

PINNED = Path(__file__).with_name("public_interface.txt")


def signature(function):
    found = inspect.signature(function)
    bare = [p.replace(annotation=p.empty) for p in found.parameters.values()]
    text = str(found.replace(parameters=bare, return_annotation=found.empty))
    return re.sub(r"<[^>]*>", "...", text)


def describe(name, value):
    if isinstance(value, enum.EnumType):
        return [f"{name}.{key} = {member}" for key, member in value.__members__.items()]
    if not isinstance(value, type):
        return [name + (signature(value) if callable(value) else "")]
    if dataclasses.is_dataclass(value):
        fields = [f"{name}.{field.name}" for field in dataclasses.fields(value)]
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
    for command in cli.commands.values():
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


def test_the_public_interface_is_as_pinned():
    assert sorted(set(interface())) == PINNED.read_text().splitlines()
