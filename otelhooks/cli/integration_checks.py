"""What `otelhooks doctor` says of each integration: whether it applies, and to which versions."""

import os
import platform
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from importlib import import_module, metadata

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion

from otelhooks.loading import blind_spots, catalogue
from otelhooks.loading.catalogue import Entry
from otelhooks.loading.loader import Unusable, loader
from otelhooks.patching.apply_seams import is_installed
from otelhooks.patching.engine import Patch
from otelhooks.patching.seams import Integration
from otelhooks.settings import OFF_BY_DEFAULT

Row = tuple[str, str, str]

_DJANGO = "DJANGO_SETTINGS_MODULE"


def integration_rows(no_import: bool) -> Iterator[Row]:
    # An integration with several packages has an entry for each, and they all say the same.
    yield from dict.fromkeys(_row(entry, no_import) for entry in catalogue.entries())
    later = {catalogue.HTTP: "guard or model client", catalogue.THREADS: "operation"}
    for entry, first in later.items():
        if loader.is_disabled(entry):
            yield entry.name, "disabled", "by the settings"
        else:
            yield entry.name, "pending", f"until the first {first}"
    for package, framework in blind_spots.uncovered(loader.entries).items():
        if is_installed(package):
            yield framework, "not covered", blind_spots.CONSEQUENCE


def module_of(patch: Patch) -> str:
    return patch.target.partition(":")[0]


def import_problem(module: str) -> str | None:
    """Import it, or say why that can't be done."""
    try:
        if os.environ.get(_DJANGO):  # Django's models can't be imported before its apps are loaded.
            _set_up_django()
        import_module(module)
    except (Exception, SystemExit) as error:
        if type(error).__name__ == "ImproperlyConfigured" and not os.environ.get(_DJANGO):
            return f"importing {module} needs {_DJANGO}"
        return f"importing {module} raised {error!r}"
    return None


@cache
def _set_up_django() -> None:
    with suppress(Exception):  # Only a module that needs it will fail, and say why.
        import_module("django").setup()


def _row(entry: Entry, no_import: bool) -> Row:
    if loader.is_disabled(entry):
        is_optional = entry.name in OFF_BY_DEFAULT
        return entry.name, "disabled", "until enable names it" if is_optional else "by the settings"
    try:
        integration = loader.integration_of(entry)
    except Unusable as why:
        if isinstance(why.__cause__, ImportError) and not is_installed(entry.package):
            return entry.name, "pending", f"not installed; {why}"
        return entry.name, "missing", str(why)
    if loader.is_disabled(entry, integration):
        return integration.name, "disabled", "by the settings"
    present = list(filter(is_installed, integration.packages))
    if not present:
        return integration.name, "pending", "not installed"
    versions = ", ".join(_versions(integration, present))
    if no_import:
        return integration.name, "pending", f"{versions}; not imported"
    return _try_out(integration, present, versions)


def _try_out(integration: Integration, packages: list[str], versions: str) -> Row:
    """Import the packages, and each of their modules that the integration wraps something in."""
    name = integration.name
    problems = [why for package in packages if (why := import_problem(package))]
    patches = list(loader.applied[name].patches.values()) if name in loader.applied else []
    roots = {package.partition(".")[0] for package in packages}
    needed = {seam.target.partition(":")[0] for seam in integration.seams if not seam.optional}
    for module in dict.fromkeys(map(module_of, patches)):
        why = import_problem(module) if module.partition(".")[0] in roots else None
        versions += f"; {why}" if why and module in needed else ""
    problems += [f"{p.target}: {p.reason}" for p in patches if p.status == "missing"]
    if problems:
        return name, "missing", "; ".join([*problems, versions])
    return name, "applied", versions


def _versions(integration: Integration, present: list[str]) -> list[str]:
    """Each installed distribution's version, with a remark if it has not been tested."""
    if present[0] in sys.stdlib_module_names:
        return [f"Python {platform.python_version()}"]
    tested = integration.versions
    if not isinstance(tested, Mapping):
        tested = {name: tested or "" for package in present for name in _distributions(package)}
    found = []
    for distribution, specifier in tested.items():
        with suppress(metadata.PackageNotFoundError):
            version = metadata.version(distribution)
            found.append(f"{distribution} {version}{_remark(version, specifier)}")
    return found or [f"{package} of unknown version" for package in present]


def _remark(version: str, specifier: str) -> str:
    try:
        if SpecifierSet(specifier).contains(version, prereleases=True):
            return ""
    except InvalidSpecifier:
        return f" (its tested versions should be a specifier such as '>=1.2,<2', not {specifier!r})"
    except InvalidVersion:
        pass
    return f" (untested: outside {specifier})"


def _distributions(package: str) -> list[str]:
    return _packages_distributions().get(package, [package])


_packages_distributions = cache(metadata.packages_distributions)
