"""Two writers in a seeded order, who block each other and change roles: race.py BOARD_MODULE

The same history comes out each time. It prints each outcome, what happened and what was heard.
"""

import json
import sys
import threading
from importlib import import_module
from random import Random

import truth
from histories import WRITES, step

module = import_module(sys.argv[1])
TURNS = 500
ROLES = {
    "may_not_read": "GRANT SELECT (id), INSERT, UPDATE, DELETE ON task TO {}",
    "may_not_update": "GRANT SELECT, INSERT, DELETE ON task TO {}",
    "sees_a_half": "GRANT ALL ON task TO {}",
}
SETUP = """
    ALTER TABLE task SET (autovacuum_enabled = false), ENABLE ROW LEVEL SECURITY;
    GRANT ALL ON task_id_seq TO PUBLIC;
    CREATE POLICY r ON task FOR SELECT USING (current_user != 'sees_a_half' OR mod(id, 2) = 0);
    CREATE POLICY i ON task FOR INSERT WITH CHECK (true);
    CREATE POLICY u ON task FOR UPDATE USING (true);
    CREATE POLICY d ON task FOR DELETE USING (true);
"""
BLOCKED = """
    SELECT DISTINCT pid FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE datname = current_database() AND cardinality(pg_blocking_pids(pid)) > 0
"""


class Writer(threading.Thread):
    """It takes one step each time that it is given a `turn`."""

    def __init__(self, seed):
        super().__init__(daemon=True)
        self.random, self.outcomes = Random(seed), []
        self.turn, self.is_idle = threading.Semaphore(0), threading.Event()
        self.is_last_round = self.has_finished = False

    def run(self):
        module.play(self.play)
        self.has_finished = True
        self.is_idle.set()

    def play(self, board):
        board.switch_role = lambda random: board.raw(
            f"SET {random.choice(['LOCAL', ''])} ROLE {random.choice([*ROLES, *['NONE'] * 6])}"
        )
        board.raw("PRAGMA busy_timeout = 0" if truth.IS_SQLITE else "SELECT setseed(0)")
        # SQLite has no roles, and its random order takes no seed.
        writes = [*WRITES, "update_all", "switch_role"]
        writes = [w for w in writes if not (truth.IS_SQLITE and w in ("switch_role", "claim"))]
        self.note("ready", None)
        while not self.is_last_round:
            try:
                step(board, self.random, writes, then=self.note)
            except board.errors as error:
                board.recover()
                self.note(type(error).__name__, str(error).splitlines()[0])

    def note(self, *outcome):
        self.outcomes.append(outcome)
        self.is_idle.set()
        self.turn.acquire()


def give_a_turn(writer, other):
    """Return when each is idle or waits for the other. Ending a deadlock is left to us."""
    waiting = set() if truth.IS_SQLITE else set(referee.execute(BLOCKED))
    writer.is_idle.clear()
    writer.turn.release()
    while busy := [each for each in (writer, other) if not each.is_idle.wait(0.001)]:
        blocked = set() if truth.IS_SQLITE else set(referee.execute(BLOCKED))
        if len(blocked) == 2:
            referee.execute("SELECT pg_cancel_backend(%s)", (blocked - waiting).pop())
            writer.is_idle.wait()
        elif len(blocked) == len(busy) == 1 and not busy[0].is_idle.is_set():
            waits.append(True)
            return


truth.create_table()
if not truth.IS_SQLITE:
    referee, bystander = truth.connect(), truth.connect()
    referee.execute(SETUP)
    referee.execute(f'ALTER DATABASE "{referee.info.dbname}" SET deadlock_timeout = "1h"')
    for role, grant in ROLES.items():
        if not referee.execute("SELECT to_regrole(%s)", [role]).fetchone()[0]:
            referee.execute(f"CREATE ROLE {role}")
        referee.execute(grant.format(role))
    # An old snapshot keeps the rows from being moved, which would change the order of a scan.
    bystander.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
(heard, _), dropped, waits = truth.listen(), truth.count_drops(), []
order, writers = Random(0), [Writer(1), Writer(2)]
for each in writers:
    each.start()
    each.is_idle.wait()
turns = 0
while free := [each for each in writers if each.is_idle.is_set() and not each.has_finished]:
    chosen = order.choice(free)
    chosen.is_last_round = (turns := turns + 1) > TURNS
    give_a_turn(chosen, writers[chosen is writers[0]])
history = {
    "outcomes": [each.outcomes for each in writers],
    "waits": len(waits),
    "happened": sorted(truth.changes(), key=str),
    "table": truth.rows("SELECT * FROM task ORDER BY id"),
}
print(json.dumps({"history": history, "heard": heard, "dropped": sum(dropped)}))
