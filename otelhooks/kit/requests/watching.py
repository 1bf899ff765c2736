"""Whether the general HTTP clients are wrapped. They are only once something needs it."""

from collections.abc import Callable


class Switch:
    """Lets the kit ask for an integration that the loader applies."""

    is_on = False
    apply: Callable[[], object] | None = None

    def switch_on(self) -> None:
        if not self.is_on and self.apply is not None:
            self.apply()


requests = Switch()
