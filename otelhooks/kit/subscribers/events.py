"""An event of a library, for our subscribers to hear and for the library's own to be timed on."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from otelhooks.core import events, probes
from otelhooks.core.answers import warn_of_changes
from otelhooks.core.emission import NOTICE, QUESTION, Emission, Policy
from otelhooks.core.faults import contained
from otelhooks.core.firing import fire
from otelhooks.core.pipeline import decision_on, process
from otelhooks.core.registry import default
from otelhooks.core.results import Decision

Theirs = Callable[[], Awaitable[tuple[Mapping[str, Any], Decision | None]]]
"""Runs the library's subscribers. Returns the data as they left it, and any denial of theirs."""

_ANNOUNCED = NOTICE._replace(in_background=True)
_UNENFORCED = Policy(decides=True)


class LibraryEvent:
    """One occurrence of a library's event.

    At most one of `announce`, `tell` and `ask` exports the event and puts it to our subscribers.
    Call that before `Subscribers.timed`, so that the library's own subscribers share its trace.
    """

    def __init__(
        self,
        name: str,
        source: str,
        data: Mapping[str, Any] | None = None,
        *,
        target: str | None = None,
        has_subscribers: bool = False,
        skips_guards: bool = False,
    ) -> None:
        """With `has_subscribers`, the event makes a parent span for them if no span is current.

        With `skips_guards`, only our observers hear it, since guards are asked at another seam.
        """
        name = self.name_for(name, source)
        if not isinstance(data, Mapping | None):
            raise TypeError(f"data must be a mapping, not {type(data).__name__}")
        policy = Policy(heard_elsewhere=has_subscribers, skips_guards=skips_guards)
        self.emission = Emission(name, data or {}, policy, target, source)
        self.denials: list[Decision] = []
        """What the library's timed subscribers have denied or blocked so far."""

    @staticmethod
    def name_for(name: str, source: str) -> str:
        """A name that is neither one of ours nor dotted is exported as `<source>.<name>`."""
        return events.lookup(name) or f"{source}.{str(name).removeprefix(source + '.')}"

    @property
    def name(self) -> str:
        return self.emission.name

    @property
    def data(self) -> Mapping[str, Any]:
        return self.emission.data

    @property
    def payload(self) -> Any:
        """What our subscribers get."""
        self.emission.build_payload()
        return self.emission.payload

    def is_wanted(self) -> bool:
        """Whether it would be exported, or a subscriber of ours would hear it."""
        return bool(probes.active or default.table.route(self.name))

    @contained
    def announce(self) -> None:
        """Export the event and tell our subscribers, in the background if a loop is running."""
        fire(self._with_policy(_ANNOUNCED, awaited=False))

    async def tell(self, *, awaited: bool = True, read_only: bool = True) -> None:
        """Export the event, and call our subscribers before the library goes on.

        If `read_only` is false, a hook may change what our later subscribers see.
        """
        await process(self._with_policy(Policy(read_only=read_only), awaited), default)

    async def ask(self, theirs: Theirs, *, enforced: bool = True, awaited: bool = True) -> Decision:
        """Run the library's subscribers, and then our hooks unless those have denied.

        Pass `enforced=False` if the integration can't obey a denial by our hooks, which then gets a
        warning.
        """
        question = self._with_policy(QUESTION if enforced else _UNENFORCED, awaited)

        async def library_first() -> Decision | None:
            data, denial = await theirs()
            question.replace_data(data)
            return denial

        return await decision_on(question, default, library_first)

    def warn_of_changes(self, **fixed: Any) -> None:
        """Warn if our hooks have given these fields other values, which the library can't take."""
        warn_of_changes(self.payload, fixed)

    def _with_policy(self, policy: Policy, awaited: bool) -> Emission:
        old = self.emission
        policy = policy._replace(
            heard_elsewhere=old.policy.heard_elsewhere, skips_guards=old.policy.skips_guards
        )
        self.emission = Emission(old.name, old.data, policy, old.target, old.source, None, awaited)
        return self.emission


class AnnouncedEvent(LibraryEvent):
    """A board's or a job's event, which our subscribers have been told of already."""

    def __init__(self, emission: Emission) -> None:
        self.emission, self.denials = emission, []
