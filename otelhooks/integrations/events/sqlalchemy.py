"""SQLAlchemy's listeners. It calls them from some thirty places, but registers them in one."""

from typing import Any

from otelhooks.kit import EventSystem, Integration, StoredListeners, timing_seams, without_stand_in


def _identify(argument: Any) -> int:
    """A `raw` listener gets an object's state, where the others get the object."""
    is_a_state = type(argument).__module__ == "sqlalchemy.orm.state"
    return id(argument.obj() if is_a_state and hasattr(argument, "obj") else argument)


_system = EventSystem("sqlalchemy", built_in=["sqlalchemy"], held_as=["validator"])  # `@validates`.
_listeners = StoredListeners(_system, _identify)


def _listen(original: Any) -> Any:
    def listen(self: Any, *args: Any, **kwargs: Any) -> Any:
        # A key that has a wrapper was timed already. `remove` and `contains` still work, as they
        # use `fn`.
        if self.fn_wrap is None:
            self = self.with_wrapper(_listeners.timed(self.identifier, self.fn))
        return original(self, *args, **kwargs)

    return listen


def _init(original: Any) -> Any:
    """A program may take a listener from `target.dispatch`, and give it to `remove` or `listen`."""

    def init(self: Any, target: Any, identifier: str, fn: Any, *args: Any, **kwargs: Any) -> None:
        original(self, target, identifier, without_stand_in(fn), *args, **kwargs)

    return init


_SEAMS = timing_seams("sqlalchemy.event.registry:_EventKey", listen=_listen, __init__=_init)

INTEGRATION = Integration("sqlalchemy", ["sqlalchemy"], _SEAMS, {"sqlalchemy": ">=2,<2.2"})
