"""Seeded random writes to a board, in nested transactions."""

import inspect
from contextlib import suppress

STATUSES = ["todo", "doing", "review", "done"]
WRITES = [
    *("create", "create_many", "create_if_absent", "upsert", "save", "save_another_field"),
    *("update_many", "update_where", "claim", "delete", "delete_where"),
]


class Undo(Exception):
    pass


def step(board, random, writes, depth=0, then=lambda *outcome: None):
    """One write, or one transaction. `then` is told of each write's result, and of each ending."""
    if depth < 3 and random.random() < 0.3:
        with suppress(Undo), board.transaction():
            for _ in range(random.randrange(1, 5)):
                step(board, random, writes, depth + 1, then)
            if random.random() < 0.4:
                raise Undo
        return then("ended", depth)
    write = getattr(board, name := random.choice(writes))
    other, status = random.sample(STATUSES, 2)
    ids = sorted(random.sample(range(1, 15), 3))
    offered = {"ids": ids, "other": other, "status": status, "random": random}
    return then(name, write(**{n: offered[n] for n in inspect.signature(write).parameters}))
