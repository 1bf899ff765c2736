"""A bus that is a module."""

handlers = {"paid": []}


def subscribe(function):
    handlers["paid"].append(function)


def unsubscribe(function):
    handlers["paid"] = [each for each in handlers["paid"] if each is not function]


def publish(topic):
    for each in handlers[topic]:
        each(topic)
