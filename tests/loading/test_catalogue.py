import re
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from otelhooks import kit
from otelhooks.loading import catalogue
from tests.support.programs import ROOT

ENTRIES = catalogue.entries()
INTEGRATIONS = {entry.name: entry.load() for entry in ENTRIES}
GROUPS = tomllib.loads((ROOT / "pyproject.toml").read_text())["dependency-groups"].values()
PINS = [Requirement(line) for group in GROUPS for line in group if isinstance(line, str)]


def test_every_integration_in_the_folder_is_listed_with_its_packages():
    files = (ROOT / "otelhooks" / "integrations").rglob("*.py")
    declared = [file for file in files if "\nINTEGRATION = " in file.read_text()]
    assert len(declared) == len([*INTEGRATIONS, catalogue.HTTP])
    assert [(entry.name, entry.package) for entry in ENTRIES] == [
        (each.name, package) for each in INTEGRATIONS.values() for package in each.packages
    ]


@pytest.mark.parametrize("name", [name for name in INTEGRATIONS if name != "logging"])
def test_the_versions_that_it_declares_admit_those_that_the_tests_install(name):
    declared = INTEGRATIONS[name].versions
    pinned = [
        (pin.name, each.version)
        for pin in PINS
        for each in pin.specifier
        if pin.name in declared and each.operator in ("==", "~=")
    ]
    assert pinned
    assert [pin for pin in pinned if pin[1] not in SpecifierSet(declared[pin[0]])] == []


def test_the_manual_has_every_integration_and_every_name_of_the_kit():
    table = (ROOT / "docs/reference/integrations.md").read_text()
    page = "".join(each.read_text() for each in ROOT.glob("docs/reference/kit*.md"))
    assert [name for name in INTEGRATIONS if f"`{name}`" not in table] == []
    assert [name for name in kit.__all__ if not re.search(rf"`{name}\b", page)] == []
