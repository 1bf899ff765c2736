"""What passes through the kit's blocks comes out as it went in."""

import asyncio
import copy
import traceback
from contextlib import nullcontext
from dataclasses import dataclass
from types import SimpleNamespace

import pytest

from otelhooks import testing
from otelhooks.kit import AgentRun, Subscribers, asynccontextmanager, contextmanager
from otelhooks.kit.subscribers import containers

hooks = Subscribers("crew")


def swapped(holder, name):
    return containers.swapped([(holder, name, lambda function: hooks.timed(name, function))])


@dataclass(frozen=True)
class Frozen(Exception):
    code: int


class Run(AgentRun):
    source = "crew"

    def fields(self):
        return {"agent_name": "crew"}


def first(): ...


def second(): ...


@contextmanager
def forgiving():
    try:
        yield
    except KeyError:
        pass
    except IndexError as error:
        raise ValueError from error


@asynccontextmanager
async def aforgiving():
    with forgiving():
        yield


def raise_inside(manager, error):
    """What comes out of the block, if anything."""

    async def in_async_block():
        try:
            async with manager:
                raise error
        except Exception as found:
            return found

    if hasattr(manager, "__aenter__"):
        return asyncio.run(in_async_block())
    try:
        with manager:
            raise error
    except Exception as found:
        return found


@pytest.mark.parametrize("kind", [Frozen, StopIteration, StopAsyncIteration])
@pytest.mark.parametrize(
    "manager",
    [
        forgiving,
        aforgiving,
        testing.capture,
        lambda: swapped(SimpleNamespace(callback=first), "callback"),
        lambda: Run.async_context(nullcontext, None, (), {}),
    ],
)
def test_an_exception_leaves_a_block_as_it_was_raised(telemetry, manager, kind):
    error = kind(1)
    assert raise_inside(manager(), error) is error
    assert len(traceback.extract_tb(error.__traceback__)) == 1


@pytest.mark.parametrize("manager", [forgiving, aforgiving])
def test_a_manager_may_swallow_an_exception_or_replace_it(manager):
    assert raise_inside(manager(), KeyError()) is None
    assert type(raise_inside(manager(), IndexError())) is ValueError


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_overlapping_swaps_time_until_the_last_ends_and_leave_nothing(telemetry, order):
    crew = SimpleNamespace(callbacks=(callbacks := [first]))
    blocks = [swapped(crew, "callbacks") for _ in order]
    for block in blocks:
        block.__enter__()
    for at in order:
        crew.callbacks[0]()
        blocks[at].__exit__(None, None, None)
    assert crew.callbacks is callbacks and callbacks[0] is first
    assert telemetry.count("otelhooks.handler.duration") == 2


def test_what_the_program_does_to_a_swapped_list_lasts_and_holds_no_stand_in(telemetry):
    crew = SimpleNamespace(callbacks=(callbacks := [first]))
    with swapped(crew, "callbacks"):
        callbacks.append(second)
        copied = copy.deepcopy(crew)
        crew.callbacks = [*crew.callbacks]
    for each in (callbacks, crew.callbacks, copied.callbacks):
        assert list(map(id, each)) == [id(first), id(second)]
