"""`Layers`: how an integration puts a web framework's middleware on the clock."""

import inspect
from collections.abc import Iterable, Mapping
from functools import partial
from types import FunctionType
from typing import Any

from otelhooks.core import probes
from otelhooks.core.emission import Emission, Policy
from otelhooks.core.faults import contained
from otelhooks.core.probes import Outcome
from otelhooks.core.subscriptions import Subscriber, is_async
from otelhooks.kit.subscribers import late_patches
from otelhooks.kit.subscribers.stand_ins import stand_in_for
from otelhooks.kit.subscribers.timer import Timer
from otelhooks.kit.subscribers.users_code import INSTRUMENTORS, ByIdentity
from otelhooks.kit.subscribers.visits import NOBODY, Layer, Visit, current
from otelhooks.patching.proxies import StandIn, wrapper_of

__tracebackhide__ = True  # Hides these frames from pytest's tracebacks.


class Layers:
    """Times the layers of a library's middleware, each without the layers and the view inside it.

    A stack is built from the inside, so each layer is given with the `inner` one that it calls.
    """

    def __init__(self, source: str, *, control_flow: Mapping[str, Outcome] = {}) -> None:
        policy = Policy(is_frequent=True, keeps_current_span=True)
        self._emission = Emission(f"{source}.middleware", {}, policy, None, source)
        self._control_flow = control_flow

    def timed(self, layer: Any, inner: Any, *, parts: Iterable[Any] = ()) -> Any:
        """A stand-in for a layer that takes a request. `inner` is the previous such stand-in.

        `parts` are the functions in which the layer does its work, if it has several.
        """
        return StandIn(layer, self._layer(layer, inner, None, parts).call)

    @staticmethod
    def untimed(function: Any) -> Any:
        """A stand-in for a function, such as the view, whose time belongs to no layer."""
        return StandIn(function, Layer().call)

    def timed_asgi(self, layer: Any, inner: Any, *, named: Any = None) -> Any:
        """An ASGI layer, to be used in its place. `inner` is what `untimed_asgi` has returned.

        `named` is the user's function, if the layer is an adapter that calls one.
        """
        if (known := _layer_of(layer)) and known.timer:
            return layer
        return _watch(layer, self._layer(layer, inner, named, ()))

    @staticmethod
    def untimed_asgi(app: Any) -> Any:
        """An ASGI application to give to a layer. Unless it is a layer itself, it is nobody's."""
        return app if _layer_of(app) else _watch(app, Layer())

    @staticmethod
    def end_call(error: BaseException | None) -> None:
        """End the call of the layer whose code is running, since the rest is not its own work."""
        current().end(error)

    when_telemetry_ends = staticmethod(late_patches.when_telemetry_ends)

    def _layer(self, layer: Any, inner: Any, named: Any, parts: Iterable[Any]) -> Layer:
        who = _subscriber(layer, parts) if named is None else contained(Subscriber.of)(named)
        if who is None or who.function.partition(".")[0] in INSTRUMENTORS:
            return Layer(None, _layer_of(inner))
        return Layer(Timer(self._emission, who, self._control_flow), _layer_of(inner))


@contained
def _subscriber(layer: Any, parts: Iterable[Any]) -> Subscriber:
    if type(layer) is FunctionType:
        # Go by its code, since `functools.wraps(app)` gives it the name of what is inside it.
        code, module = layer.__code__, layer.__globals__.get("__name__")
        name = f"{module}.{code.co_qualname}".replace("__mp_main__", "__main__")
        return Subscriber(name, name, code.co_filename, code.co_firstlineno)
    if inspect.isroutine(layer) or isinstance(layer, partial):
        return Subscriber.of(layer)
    name = f"{type(layer).__module__}.{type(layer).__qualname__}".replace("__mp_main__", "__main__")
    found = map(Subscriber.of, [*parts] or [_own_call(type(layer).__call__)])
    first, *others = [(each.file, each.line) for each in found]
    return Subscriber(name, name, *first, other_entries=tuple(others))


def _own_call(method: Any) -> Any:
    """A class's own `__call__`, if an instrumentor has wrapped that without `functools.wraps`."""
    method = inspect.unwrap(method)
    if f"{getattr(method, '__module__', '')}".partition(".")[0] not in INSTRUMENTORS:
        return method
    held = [cell.cell_contents for cell in method.__closure__ or ()]
    return next((_own_call(each) for each in held if inspect.iscoroutinefunction(each)), method)


# An ASGI layer holds the next one, and programs look along that chain with `type` and `is`. So an
# object stays where it is, and we wrap the `__call__` of its class. A function gets a stand-in.

_objects: ByIdentity[Layer] = ByIdentity()


def _watch(app: Any, layer: Layer) -> Any:
    cls = next((each for each in type(app).__mro__ if "__call__" in vars(each)), object)
    if inspect.iscoroutinefunction(vars(cls).get("__call__")):
        _objects.remember(app, layer)
    if id(app) not in _objects:
        return stand_in_for(app, _ForStandIn(layer).serve, is_async(app))
    late_patches.wrap_call(cls, _serving)
    return app


def _layer_of(app: Any) -> Layer | None:
    if not issubclass(type(app), StandIn):
        return _objects.get(id(app))
    owner = getattr(wrapper_of(app), "__self__", None)
    return owner if type(owner) is Layer else getattr(owner, "layer", None)


def _serving(original: Any) -> Any:
    # cloudpickle copies a script's class with this function, so it names nothing that can't go.
    async def call(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        return await _serve_object(self, original.__get__(self), args, kwargs)

    return call


def _serve_object(app: Any, method: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    layer = _objects.get(id(app))
    if layer is None or layer is current().layer:  # Or a subclass has called `super()`.
        return method(*args, **kwargs)
    return _serve(layer, method, args, kwargs)


class _ForStandIn:
    def __init__(self, layer: Layer) -> None:
        self.layer = layer

    async def serve(self, app: Any, _: object, args: Any, kwargs: Any) -> Any:
        return await _serve(self.layer, app, args, kwargs)


def _serve(layer: Layer, app: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    outer = current()
    if kwargs:
        args += tuple(
            kwargs.pop(n) for n in ("scope", "receive", "send")[len(args) :] if n in kwargs
        )
        app = partial(app, **kwargs)
    has_no_clock = layer.timer is None and outer is NOBODY
    if probes.active is None or has_no_clock or len(args) != 3 or args[0].get("type") == "lifespan":
        return app(*args)
    scope, receive, send = args
    # A layer does part of its work in the `receive` and `send` that it passes inwards.
    if type(receive) is not _Callback:
        receive = _Callback(receive, _Receiving(outer).receive)
    if type(send) is not _Callback:
        send = _Callback(send, outer.call_back)
    return Visit(layer).turn(app, scope, receive, send, is_main=True)


class _Callback(StandIn):
    """A `receive` or a `send` that runs on the clock of the layer that made it."""


class _Receiving:
    def __init__(self, visit: Visit) -> None:
        self._visit = visit

    async def receive(self, function: Any, _: object, args: Any, kwargs: Any) -> Any:
        message = await self._visit.call_back(function, None, args, kwargs)
        if not (type(message) is dict and message.get("more_body")):
            # From here on it only waits for the client to leave, for as long as the view takes.
            self._visit = NOBODY
        return message
