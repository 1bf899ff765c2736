"""What a hook answers, and what all the answers come to."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal, Self

from otelhooks.core.text import is_in_the_source

Ruling = Literal["allow", "deny", "block", "ask"]


@dataclass
class HookResult:
    """A hook's answer. Make one with `allow`, `deny`, `block` or `ask`, or from its fields."""

    decision: Ruling = "allow"
    """One of `"allow"`, which is the default, `"deny"`, `"block"` and `"ask"`."""
    reason: str | None = None
    """Why the hook says so. For an ask, the question."""
    modified_input: dict[str, Any] | None = None
    """Changes to the payload's fields. On `before_tool`, changes to the tool's arguments."""
    additional_context: str | None = None
    """For code written for PraisonAI. `fire_hook` hands it back, and nothing acts on it."""
    suppress_output: bool = False
    """Likewise only handed back."""

    def __post_init__(self) -> None:
        if self.decision is None:  # PraisonAI's other spelling of allow.
            self.decision = "allow"
        if self.decision not in ("allow", "deny", "block", "ask"):
            raise ValueError(f"A decision is allow, deny, block or ask, not {self.decision!r}")
        if self.reason and self.is_denied() and is_in_the_source(self.reason):
            self._fixed_reason = self.reason

    def __repr__(self) -> str:
        """Without what may quote a prompt: a question, the changes and the context."""
        reason = "" if self.decision == "ask" else f", reason={self.reason!r}"
        return f"{type(self).__qualname__}(decision={self.decision!r}{reason})"

    def __setattr__(self, name: str, value: object) -> None:
        if self is globals().get("ALLOW"):
            raise AttributeError("This result stands for every hook that answers None: copy it")
        super().__setattr__(name, value)

    @classmethod
    def allow(cls, reason: str | None = None) -> Self:
        """Let the next hook run. Returning `None` does the same."""
        return cls("allow", reason)

    @classmethod
    def deny(cls, reason: str) -> Self:
        """Refuse the work. Later hooks are skipped, and an operation raises `HookDenied`."""
        return cls("deny", reason)

    @classmethod
    def block(cls, reason: str | None = None) -> Self:
        """The same as `deny`, except that a `@tool` returns `None` in place of raising."""
        return cls("block", reason)

    @classmethod
    def ask(cls, prompt: str | None = None, *, reason: str | None = None) -> Self:
        """Put a question to the approver, unless a later hook denies.

        `reason` is PraisonAI's name for `prompt`. Giving both raises `TypeError`.
        """
        if prompt is not None and reason is not None:
            raise TypeError("ask takes its question as prompt or as reason, not as both")
        return cls("ask", reason if prompt is None else prompt)

    def is_allowed(self) -> bool:
        """Return whether the answer is to allow."""
        return self.decision == "allow"

    def is_denied(self) -> bool:
        """Return whether the answer is to deny or to block. An ask is neither."""
        return self.decision in ("deny", "block")

    def to_dict(self) -> dict[str, Any]:
        """Return the fields as a dict."""
        return asdict(self)


ALLOW = HookResult.allow()
"""The result of every hook that returns None. A new one would cost more than the call."""


@dataclass(frozen=True)
class Decision:
    """What the hooks decided together. In an `if`, it is true only if they allow."""

    decision: Ruling
    """One of `"allow"`, `"deny"` and `"block"`. An approver is given one with `"ask"`."""
    data: Any = field(repr=False)
    """The payload, as the hooks left it."""
    reason: str | None = None
    """Why it was denied or blocked. For an ask, the question."""
    by: str | None = None
    """The name of the subscriber or approver that decided. `None` if no hook objected."""
    error: BaseException | None = field(default=None, repr=False)
    """The exception, if `by` denied only because it raised or timed out."""

    def __bool__(self) -> bool:
        return self.decision == "allow"


class HookDenied(Exception):
    """Raised by an operation or a `@tool` that the hooks have stopped.

    Attributes:
        decision (Decision): The whole decision, with the payload.
        reason (str | None): Why it was stopped.
        by (str | None): The name of the subscriber or approver that stopped it.
    """

    _is_of_a_request = False
    """It has ended a request to a model, which must then not be retried."""

    def __init__(self, decision: Decision) -> None:
        super().__init__(decision)
        self.decision = decision
        self.reason = decision.reason
        self.by = decision.by

    def __str__(self) -> str:
        verb = "Blocked" if self.decision.decision == "block" else "Denied"
        return f"{verb} by {self.by}" + (f": {self.reason}" if self.reason else "")


def of_a_request(denial: HookDenied) -> HookDenied:
    """Mark a denial as having ended a request to a model."""
    denial._is_of_a_request = True  # noqa: SLF001
    return denial


class StepAbortError(BaseException):
    """Raise it in a hook to deny. `MatcherFactory.trigger_event` then raises it to its caller.

    It is a `BaseException`, so `except Exception` does not catch it.
    """
