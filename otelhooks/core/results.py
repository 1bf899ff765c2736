"""What a hook answers."""

from dataclasses import asdict, dataclass
from typing import Any, Literal, Self

Verdict = Literal["allow", "deny", "block", "ask"]


@dataclass
class HookResult:
    """A hook's answer. `modified_input` changes the payload for later hooks and for the emitter."""

    decision: Verdict = "allow"
    reason: str | None = None
    modified_input: dict[str, Any] | None = None
    additional_context: str | None = None
    suppress_output: bool = False

    def __post_init__(self) -> None:
        if self.decision not in ("allow", "deny", "block", "ask"):
            raise ValueError(f"A decision is allow, deny, block or ask, not {self.decision!r}")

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
    def ask(cls, prompt: str) -> Self:
        """Leave it to the approver, unless a later hook denies."""
        return cls("ask", prompt)

    def is_allowed(self) -> bool:
        return self.decision == "allow"

    def is_denied(self) -> bool:
        return self.decision in ("deny", "block")

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)
