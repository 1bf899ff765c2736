"""docs/reference/api.md is generated, and must be complete and up to date."""

import otelhooks
import otelhooks.testing
from docs import generate_api


def test_the_page_is_up_to_date():
    page = generate_api.PAGE.read_text(encoding="utf-8")
    assert page == generate_api.page(), "docs/reference/api.md has drifted: run `make reference`"


def test_every_public_name_has_one_topic():
    public = [*otelhooks.__all__, *(f"testing.{name}" for name in otelhooks.testing.__all__)]
    assert sorted(generate_api.NAMES) == sorted(public), "Edit TOPICS in docs/generate_api.py"


def test_every_public_name_and_member_has_a_docstring():
    found = [generate_api.find(name) for name in generate_api.NAMES]
    found += [member for cls in found if cls.is_class for member in generate_api.members(cls)]
    found += generate_api.find("keywords.SettingsKeywords").members.values()
    found += generate_api.find("core.subscriptions.HookOptions").members.values()
    for rule in ("Kanban", "Jobs", "Bus"):
        found += generate_api.find(f"keywords.{rule}Keywords").members.values()
    bare = [each for each in found if not each.docstring]
    # The page describes an alias of a field by itself.
    assert [e.path for e in bare if not str(getattr(e, "value", "")).startswith("alias(")] == []
