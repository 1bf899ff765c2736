"""Random writes in nested transactions: random_play.py BOARD_MODULE PROCESSES ROUNDS

It prints what was heard, in the order of the events' times, and what the database says happened.
"""

import json
import multiprocessing
import sys
from importlib import import_module
from itertools import chain
from random import Random

import truth
from histories import WRITES, step

module, processes, rounds = import_module(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])


def player(seed):
    (heard, times), dropped = truth.listen(), truth.count_drops()

    def game(board):
        random = Random(seed)
        start.wait()
        for _ in range(rounds):
            try:
                step(board, random, WRITES)
            except board.errors:  # A deadlock, or a row that another process deleted.
                board.recover()
                if processes == 1:
                    raise

    module.play(game)
    return list(zip(times, heard, strict=True)), sum(dropped)


truth.create_table()
forks = multiprocessing.get_context("fork")
start = forks.Barrier(processes)
with forks.Pool(processes) as pool:
    timed, dropped = zip(*pool.map(player, range(processes), 1), strict=True)
    pool.close()
    pool.join()
heard = [change for _, change in sorted(chain(*timed), key=lambda each: each[0])]
table = truth.rows("SELECT id, status FROM task")
found = {"heard": heard, "dropped": sum(dropped), "happened": truth.changes(), "table": table}
print(json.dumps(found))
