import asyncio
import sys
import warnings

from pydispatch.dispatcher import getAllReceivers, liveReceivers
from scrapy.signalmanager import SignalManager
from scrapy.signals import item_scraped
from twisted.internet import selectreactor

way = sys.argv[1]
signals = SignalManager(sender := object())
warnings.filterwarnings("ignore", "send_catch_log_deferred")
if way != "send_catch_log_async":
    selectreactor.install()


def subscribe(function):
    signals.connect(function, item_scraped)


def unsubscribe(function):
    signals.disconnect(function, item_scraped)


def send():
    responses = getattr(signals, way)(item_scraped, item={})
    if way == "send_catch_log_async":
        responses = asyncio.run(responses)
    elif way == "send_catch_log_deferred":
        responses = responses.result
    return [(receiver, getattr(result, "value", result)) for receiver, result in responses]


def held():
    return list(liveReceivers(getAllReceivers(sender, item_scraped)))
