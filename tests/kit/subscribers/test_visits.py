"""A request's visits to its layers leave nothing behind, however they end."""

import gc
import weakref
from contextlib import suppress

import pytest

from otelhooks.core import probes
from otelhooks.kit import Layers
from otelhooks.kit.subscribers import visits
from tests.support.interrupting import at_each_line, raise_alarm

pytestmark = pytest.mark.usefixtures("telemetry")
layers = Layers("shop")


def view(request):
    if request["fails"]:
        raise ZeroDivisionError


async def nothing(*message):
    return {}


def finish(coroutine):
    with suppress(StopIteration):
        coroutine.send(None)


def sync_stack():
    inner = layers.untimed(view)
    return layers.timed(lambda request: inner(request), inner)


def async_stack():
    async def async_view(request):
        view(request)

    async def layer(request):
        await inner(request)

    inner = layers.untimed(async_view)
    stack = layers.timed(layer, inner)
    return lambda request: finish(stack(request))


def asgi_stack():
    async def app(scope, receive, send):
        await send(await receive())
        view(scope)

    async def layer(scope, receive, send):
        await inner(scope, receive, lambda message: send(message))

    inner = layers.untimed_asgi(app)
    stack = layers.timed_asgi(layer, inner)
    return lambda scope: finish(stack(scope, nothing, nothing))


@pytest.mark.filterwarnings("ignore:coroutine .* was never awaited")
@pytest.mark.parametrize("fails", [False, True])
@pytest.mark.parametrize("build", [sync_stack, async_stack, asgi_stack])
def test_an_interrupt_reaches_the_program_and_leaves_no_visit_open(build, fails):
    stack = build()

    def work():
        with suppress(ZeroDivisionError):
            stack({"type": "http", "fails": fails})

    work()
    for line, alarm in at_each_line(work, raise_alarm, within=["kit/subscribers/visits"]):
        assert alarm is not None, line
        alarm.with_traceback(None)
        assert visits.current() is visits.NOBODY, line
        assert not probes.active.running_calls(), line
    gc.collect()


def test_a_layer_that_polls_does_not_keep_every_time_out():
    class Late(Exception):
        pass

    errors, alive = weakref.WeakSet(), []

    async def receive():
        raise Late

    async def layer(scope, receive, send):
        for _ in range(100):
            try:
                await receive()
            except Late as error:
                errors.add(error)
        gc.collect()
        alive.append(len(errors))

    stack = layers.timed_asgi(layer, layers.untimed_asgi(nothing))
    finish(stack({"type": "http"}, receive, nothing))
    assert alive[0] <= visits.MAX_ERRORS
