import logging

logger = logging.getLogger("shop")
logger.propagate = False


def subscribe(function):
    handler = logging.Handler()
    handler.emit = function
    handler.addFilter(lambda record: record.funcName == "send")
    logger.addHandler(handler)


def unsubscribe(function):
    logger.removeHandler(next(each for each in logger.handlers if each.emit == function))


def send():
    logger.warning("paid")
