"""Gets stuck in a C call, and terminates workers that do."""

import os
import sqlite3

import otelhooks


def get_stuck(pipe):
    """A query without end is a C call that no signal interrupts. It says when it has begun."""
    otelhooks.fire_hook("a.b")
    database = sqlite3.connect(":memory:")
    database.create_function("say", 2, os.write)
    query = "with c(x) as (select say(?, ?) union all select x from c) select count(*) from c"
    database.execute(query, [pipe.fileno(), b"1"])


def terminate_in(context, work):
    ours, theirs = context.Pipe()
    worker = context.Process(target=work, args=[theirs])
    worker.start()
    theirs.close()
    os.read(ours.fileno(), 1)
    worker.terminate()
    worker.join(20)
    print(worker.exitcode)
    worker.kill()
