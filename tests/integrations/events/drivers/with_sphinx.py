from pathlib import Path

from sphinx.application import Sphinx

Path("source").mkdir(exist_ok=True)
app = Sphinx("source", None, "built", "trees", "text", status=None)
app.add_event("order-paid")
ids = {}


def subscribe(function):
    ids[function] = app.connect("order-paid", function)


def unsubscribe(function):
    app.disconnect(ids.pop(function))


def send():
    try:
        return app.emit("order-paid")
    except Exception as error:  # Sphinx's own, whose message has the listener's address.
        return [str(error).partition(" at 0x")[0], error.modname, repr(error.orig_exc)]


def held():
    return [each.handler for each in app.events.listeners["order-paid"]]
