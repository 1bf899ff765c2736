import asyncio

import shop

bus = shop.Bus()


def subscribe(function):
    bus.on("order_paid")(function)


def unsubscribe(function):
    bus.off("order_paid", function)


def send():
    return asyncio.run(bus.publish("order_paid"))


def held():
    return bus.topics["order_paid"]
