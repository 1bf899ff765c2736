import os
import queue
import sys
from pathlib import Path

import scenario
from huey import RedisHuey, SqliteHuey
from huey.serializer import SignedSerializer

if "sqlite" in sys.argv:
    huey = SqliteHuey(filename="huey.db", serializer=SignedSerializer("key", compression=True))
else:
    huey = RedisHuey(url=os.environ["REDIS_URL"])
add, crash, never = map(huey.task(), (scenario.add, scenario.crash, scenario.never))
flaky = huey.task(retries=1, retry_delay=scenario.BACK_OFF)(scenario.flaky)
ended = queue.Queue()


@huey.signal("complete", "error", "revoked")
def witness(signal, task, *_):
    ended.put((task.name, signal))


def submit():
    Path("id").write_text(add("private", other=" sum").id)
    crash()
    never().revoke()
    flaky()
    scenario.note("submitted")


def work():
    consumer = huey.create_consumer(periodic=False, max_delay=0.1)
    consumer.start()
    words = dict(ended.get() for _ in range(5))
    consumer.stop_flag.set()
    return words, huey.result(Path("id").read_text())


scenario.main(submit, work)
