"""What a hook answers, and what all the answers come to."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal, Self

Ruling = Literal["allow", "deny", "block", "ask"]


@dataclass
class HookResult:
    """A hook's answer. `modified_input` changes the payload for later hooks and for the emitter."""

    decision: Ruling = "allow"
    reason: str | None = None
    modified_input: dict[str, Any] | None = None
    additional_context: str | None = None
    suppress_output: bool = False

    def __post_init__(self) -> None:
        if self.decision is None:  # PraisonAI's other spelling of allow.
            self.decision = "allow"
        if self.decision not in ("allow", "deny", "block", "ask"):
            raise ValueError(f"A decision is allow, deny, block or ask, not {self.decision!r}")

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
        return cls("allow", reason)

    @classmethod
    def deny(cls, reason: str) -> Self:
        return cls("deny", reason)

    @classmethod
    def block(cls, reason: str | None = None) -> Self:
        """Stop the work without an error."""
        return cls("block", reason)

    @classmethod
    def ask(cls, prompt: str | None = None, *, reason: str | None = None) -> Self:
        """Leave it to the approver, unless a later hook denies. PraisonAI says `reason`."""
        if prompt is not None and reason is not None:
            raise TypeError("ask takes its question as prompt or as reason, not as both")
        return cls("ask", reason if prompt is None else prompt)

    def is_allowed(self) -> bool:
        return self.decision == "allow"

    def is_denied(self) -> bool:
        return self.decision in ("deny", "block")

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


ALLOW = HookResult.allow()
"""Shared, since a new one for each call would cost more than the call."""


@dataclass(frozen=True)
class Decision:
    """What the hooks decided. It is true only if they allow."""

    decision: Ruling
    data: Any = field(repr=False)
    """The payload, as the hooks left it."""
    reason: str | None = None
    by: str | None = None
    """The name of the subscriber or approver who decided. None if nobody objected."""
    error: BaseException | None = field(default=None, repr=False)
    """Set if `by` did not mean to deny, but crashed or timed out."""

    def __bool__(self) -> bool:
        return self.decision == "allow"


class HookDenied(Exception):
    """Hooks denied or blocked an operation. `decision` has the details."""

    def __init__(self, decision: Decision) -> None:
        super().__init__(decision)
        self.decision = decision
        self.reason = decision.reason
        self.by = decision.by

    def __str__(self) -> str:
        verb = "Blocked" if self.decision.decision == "block" else "Denied"
        return f"{verb} by {self.by}" + (f": {self.reason}" if self.reason else "")


class StepAbortError(BaseException):
    """A hook raises it to stop the work. `except Exception` on the way does not catch it."""
