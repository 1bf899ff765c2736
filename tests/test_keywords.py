"""What an editor offers for `**settings` and `**rule` is what is accepted at run time."""

import dataclasses
import re
from typing import Literal, get_args, get_origin, get_type_hints

import pytest

from otelhooks import keywords, rules, settings

SETTINGS = get_type_hints(keywords.SettingsKeywords)


def choices_in(annotation):
    if get_origin(annotation) is Literal:
        return set(get_args(annotation))
    return {choice for part in get_args(annotation) for choice in choices_in(part)}


def accepted_choices(name):
    """A setting that has choices lists them when it refuses another word."""
    try:
        settings.PARSERS[name]("another")
    except ValueError as error:
        if listed := re.match(r"must be one of (.*), not", str(error)):
            return set(listed[1].split(", "))
    return set()


def test_each_setting_is_typed_with_its_choices():
    typed = {name: choices_in(annotation) for name, annotation in SETTINGS.items()}
    assert typed == {name: accepted_choices(name) for name in settings.PARSERS}


@pytest.mark.parametrize(
    ("typed", "rule"),
    [
        (keywords.KanbanSetting, rules.KanbanRule),
        (keywords.JobsSetting, rules.JobsRule),
        (keywords.BusSetting, rules.BusRule),
    ],
)
def test_each_key_of_a_rule_has_its_type(typed, rule):
    hints = get_type_hints(typed)
    assert hints == {
        field.name: keywords.OneOrMany[str] if field.type == rules.Names else field.type
        for field in dataclasses.fields(rule)
    } | {"target": hints["target"]}


def test_a_program_does_not_import_the_types(programs):
    source = """
        import sys
        from otelhooks import configure, patch_bus, patch_jobs, patch_kanban

        configure(slow_ms=20)
        print("otelhooks.keywords" in sys.modules)
    """
    assert programs.python(source).stdout == "False\n"
