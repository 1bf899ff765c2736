import asyncio
import sys

import blinker
import flask

way, app = sys.argv[1], flask.Flask("shop")
order_paid = flask.request_started if way == "flask" else blinker.Signal()
subscribe, unsubscribe = order_paid.connect, order_paid.disconnect


def awaitable(function):
    async def call(*args):
        return function(*args)

    return call


def send():
    if way == "flask":
        return app.test_client().get("/").status_code
    if way == "send":
        return order_paid.send(app)
    return asyncio.run(order_paid.send_async(app, _sync_wrapper=awaitable))


def held():
    return list(order_paid.receivers_for(app))
