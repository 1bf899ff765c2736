"""Under Trio: the events that wait for async subscribers, and the task that delivers them."""

from collections import deque
from typing import Any
from weakref import WeakKeyDictionary

from otelhooks.core import background, loops
from otelhooks.core.dispatch import dispatch, on_this_loop
from otelhooks.core.emission import Emission
from otelhooks.core.faults import count_drop
from otelhooks.core.interrupts import is_interrupt
from otelhooks.core.subscriptions import Subscription

_Queue = deque[background.Delivery]

_TRIES = 100

_queues: WeakKeyDictionary[object, _Queue] = WeakKeyDictionary()
"""Each loop's backlog. An event stays in its queue until it has been delivered."""


def post(emission: Emission, subscriptions: tuple[Subscription, ...]) -> None:
    """Deliver the event as it is now, after those before it, in the caller's context."""
    trio, queue = loops.running_trio(), _queues.setdefault(loops.identity(), deque())
    if not queue:
        trio.lowlevel.spawn_system_task(_work, trio, queue, name="otelhooks delivery")
    background.enqueue(queue, emission, subscriptions)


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
                try:
                    context, emission, subscriptions, _ = queue[0]
                    delivery = dispatch(emission, subscriptions, on_this_loop)
                    await background.in_context(context, delivery)
                except BaseException as error:
                    if not is_interrupt(error):
                        raise
                    count_drop("cancelled")
                    await _raise_in_main_task(trio, error)
                await trio.lowlevel.checkpoint()
                queue.popleft()
        background.drop_at_close(queue)
        nursery.cancel_scope.cancel()


async def _raise_in_main_task(trio: Any, interrupt: BaseException) -> None:
    """Hand a signal handler's exception to the program, in the way that Trio does for Ctrl-C.

    Trio has no public call for that. If it fails, our task raises, and Trio ends the program with
    an error whose cause is the exception.
    """
    pending = [interrupt]

    def raise_it() -> None:
        raise pending.pop() if pending else interrupt

    main = getattr(trio.lowlevel.current_task()._runner, "main_task", None)  # noqa: SLF001
    for _ in range(_TRIES):
        if getattr(main, "_abort_func", None):  # It is waiting, and so can be woken.
            main._attempt_abort(raise_it)  # type: ignore[union-attr]  # noqa: SLF001
        if not pending:
            return
        await trio.sleep(0.001)
    raise interrupt
