from dataclasses import dataclass

from otelhooks import HookInput, add_hook, declare_event, fire_hook


@dataclass
class Refund(HookInput):
    cents: int = 0


declare_event("refund", Refund)
add_hook("refund", lambda refund: print(refund.cents))
fire_hook("refund", {"cents": 250})
