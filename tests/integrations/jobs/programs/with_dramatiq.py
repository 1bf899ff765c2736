import os
import queue

import dramatiq
import scenario
from dramatiq.brokers.redis import RedisBroker

ended = queue.Queue()


class Witness(dramatiq.Middleware):
    def after_process_message(self, broker, message, *, result=None, exception=None):
        ended.put((message.actor_name, "error" if exception else "processed", result))

    def after_skip_message(self, broker, message):
        ended.put((message.actor_name, "skipped", None))


broker = RedisBroker(url=os.environ["REDIS_URL"])
broker.add_middleware(Witness())
dramatiq.set_broker(broker)
add = dramatiq.actor(scenario.add)
crash = dramatiq.actor(scenario.crash, max_retries=0)
never = dramatiq.actor(scenario.never, max_age=1)


@dramatiq.actor
def flaky():
    try:
        scenario.flaky()
    except LookupError:
        raise dramatiq.Retry(delay=scenario.BACK_OFF * 1000) from None


def submit():
    print(sorted(add.send("private", other=" sum").options))
    for actor in crash, never, flaky:
        actor.send()
    scenario.note("submitted")


def work():
    worker = dramatiq.Worker(broker, worker_threads=2, worker_timeout=50)
    worker.start()
    told = {name: rest for name, *rest in (ended.get() for _ in range(5))}
    worker.stop()
    return {name: word for name, (word, _) in told.items()}, told["add"][1]


scenario.main(submit, work)
