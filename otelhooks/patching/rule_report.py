"""What a rule has learnt of its target, for `doctor` and for the summary at exit."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, NamedTuple


class MemberNote(NamedTuple):
    """What became of one method or column, such as "wrapped" or "skipped", and why."""

    outcome: str
    why: str


@dataclass
class RuleReport:
    """The code that applies a rule fills this in."""

    kind: str
    """`kanban`, `jobs` or `bus`. It is empty if the patch is for an integration's seam."""
    subject: Any = None
    """The class or module, once it has been found."""
    source: str = ""
    """The `source` of the rule's events."""
    if_silent: str = ""
    """What to tell the user if the rule hears nothing."""
    notes: dict[str, MemberNote] = field(default_factory=dict)
    """By the name of the method or column."""

    def note(self, name: str, outcome: str, why: str) -> None:
        self.notes[name] = MemberNote(outcome, why)

    def note_skipped(self, name: str, why: str) -> None:
        """Note that a public method is left alone, unless it has a note already."""
        if name not in self.notes and not name.startswith("_"):
            self.note(name, "skipped", why)

    def note_unnamed(self, name: str, ignored: Collection[str]) -> None:
        """Note that the rule gives this method no role."""
        if name in ignored:
            self.note(name, "skipped", "the rule ignores it")
        else:
            self.note_skipped(name, "not a usual name, nor named in the rule")
