"""Under Trio: the events that wait for async subscribers, and the task that delivers them."""

from collections import deque
from contextvars import Context, copy_context
from typing import Any
from weakref import WeakKeyDictionary

from otelhooks.core import background, loops
from otelhooks.core.dispatch import dispatch, on_this_loop
from otelhooks.core.emission import Emission
from otelhooks.core.subscriptions import Subscription

_Queue = deque[tuple[Context, Emission, tuple[Subscription, ...]]]

_queues: WeakKeyDictionary[object, _Queue] = WeakKeyDictionary()
"""Each loop's backlog. An event stays in its queue until it has been delivered."""


def post(emission: Emission, subscriptions: tuple[Subscription, ...]) -> None:
    """Deliver the event as it is now, after those before it, in the caller's context."""
    trio, queue = loops.running_trio(), _queues.setdefault(loops.identity(), deque())
    if not background.has_room(len(queue), emission):
        return
    if not queue:
        trio.lowlevel.spawn_system_task(_work, trio, queue, name="otelhooks delivery")
    queue.append((copy_context(), emission.for_later(), subscriptions))


async def drain(timeout: float | None) -> bool:
    queue = _queues.get(loops.identity())
    with loops.running_trio().move_on_after(float("inf") if timeout is None else timeout):
        while queue:
            await loops.sleep(0.001)
    return not queue


async def _work(trio: Any, queue: _Queue) -> None:
    """Deliver the queue. When Trio cancels us at the program's end, take up to `GRACE` more."""
    scope = trio.CancelScope(shield=True)

    async def limit_once_cancelled() -> None:
        try:
            await trio.sleep_forever()
        finally:
            scope.deadline = trio.current_time() + background.GRACE

    async with trio.open_nursery() as nursery:
        nursery.start_soon(limit_once_cancelled)
        with scope:
            while queue:
                context, emission, subscriptions = queue[0]
                await background.in_context(
                    context, dispatch(emission, subscriptions, on_this_loop)
                )
                await trio.lowlevel.checkpoint()
                queue.popleft()
        background.drop_at_close(queue)
        nursery.cancel_scope.cancel()
