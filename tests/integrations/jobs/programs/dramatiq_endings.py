"""Jobs whose ending dramatiq decides by itself."""

import time

import dramatiq
from dramatiq.middleware import SkipMessage
from dramatiq_setup import broker, request, work


class Gate(dramatiq.Middleware):
    def before_process_message(self, broker, message):
        if message.args == ("skip",):
            raise SkipMessage("private")
        if message.args == ("fail",):
            message.fail()


broker.add_middleware(Gate())
gated = dramatiq.actor(print, actor_name="gated")


@dramatiq.actor(max_retries=2, min_backoff=1, max_backoff=1)
def crash():
    raise ValueError("private")


@dramatiq.actor(max_retries=0, time_limit=1)
def hang():
    while True:
        time.sleep(0.01)


@dramatiq.actor(max_retries=0)
def limited():
    raise dramatiq.RateLimitExceeded("private")


with request:
    gated.send("skip"), gated.send("fail"), crash.send(), hang.send(), limited.send()
    broker.enqueue(crash.message().copy(actor_name="absent"))
work()
print(broker.client.zcard("dramatiq:default.XQ"), "dead letters")
broker.flush_all()
