"""Random writes in nested transactions: random_play.py BOARD_MODULE PROCESSES ROUNDS

It prints what was heard, in the order of the events' times, and what the database says happened.
"""

import inspect
import json
import multiprocessing
import sys
from contextlib import suppress
from importlib import import_module
from random import Random

import truth

module, processes, rounds = import_module(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
STATUSES = ["todo", "doing", "review", "done"]
WRITES = "create create_many create_if_absent save save_another_field update_many update_where"
WRITES = [*WRITES.split(), "claim", "delete", "delete_where"]
if processes == 1 or truth.IS_SQLITE:  # Two upserts of one new row are a stated limit.
    WRITES.append("upsert")


class Undo(Exception):
    pass


def step(board, random, depth):
    if depth < 3 and random.random() < 0.3:
        with suppress(Undo), board.transaction():
            for _ in range(random.randrange(1, 5)):
                step(board, random, depth + 1)
            if random.random() < 0.4:
                raise Undo
        return
    write = getattr(board, random.choice(WRITES))
    other, status = random.sample(STATUSES, 2)
    offered = {"ids": sorted(random.sample(range(1, 15), 3)), "other": other, "status": status}
    write(**{name: offered[name] for name in inspect.signature(write).parameters})


def player(seed):
    heard, times = truth.listen()

    def game(board):
        random = Random(seed)
        start.wait()
        for _ in range(rounds):
            try:
                step(board, random, 0)
            except board.errors:  # A deadlock, or a row that another process deleted.
                board.recover()
                if processes == 1:
                    raise

    module.play(game)
    return list(zip(times, heard, strict=True))


truth.create_table()
forks = multiprocessing.get_context("fork")
start = forks.Barrier(processes)
with forks.Pool(processes) as pool:
    timed = [each for some in pool.map(player, range(processes), 1) for each in some]
    pool.close()
    pool.join()
heard = [change for _, change in sorted(timed, key=lambda each: each[0])]
table = truth.rows("SELECT id, status FROM task")
print(json.dumps({"heard": heard, "happened": truth.changes(), "table": table}))
