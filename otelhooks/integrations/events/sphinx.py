"""The listeners of Sphinx's events: those of extensions, themes and `conf.py`."""

from otelhooks.kit import Integration, Receivers

_CORE = ("application", "builders", "config", "domains", "environment", "extension", "registry")
_ALWAYS_LOADED = [*(f"sphinx.{each}" for each in _CORE), "sphinx.ext.mathjax", "alabaster"]
"""What listens in every project. The rest of `sphinx.ext` is timed, since the project chose it."""

_LISTENERS = Receivers(
    "sphinx.events:EventManager",
    kept_in="listeners",
    called_by="emit",
    event="name",
    names_are_public=True,
    built_in=_ALWAYS_LOADED,
    control_flow={"NoUri": "allow"},  # How a listener says that a reference needs no link.
)

INTEGRATION = Integration("sphinx", ["sphinx"], [_LISTENERS], {"sphinx": "==9.2.*"})
