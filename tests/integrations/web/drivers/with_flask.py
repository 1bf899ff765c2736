import sys

import flask


class App(flask.Flask):
    def ensure_sync(self, func):
        """Drop what the scenario's subscribers return, which would be taken for a response."""
        call = super().ensure_sync(func)
        return lambda *args: call(*args) and None


kind, app = sys.argv[1], App("shop")
hooks = {
    "before_request": app.before_request_funcs[None],
    "teardown_request": app.teardown_request_funcs[None],
    "url_value_preprocessor": app.url_value_preprocessors[None],
}[kind]
subscribe, unsubscribe = hooks.append, hooks.remove


def send():
    with app.test_request_context("/"):
        return app.preprocess_request()


def held():
    return list(hooks)
