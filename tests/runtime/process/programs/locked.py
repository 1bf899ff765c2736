"""Each `in_` function takes its step at a place where Python holds one of its locks."""

import logging
import sys


class Handler(logging.Handler):
    def emit(self, record):
        getattr(record, "step", int)()


logging.basicConfig(level=logging.DEBUG, handlers=[Handler()])


def in_a_handler(step):
    logging.info("ending", extra={"step": step})


def in_get_logger(step):
    class Logger(logging.Logger):
        def __init__(self, name):
            super().__init__(name)
            if name == "new":
                step()

    logging.setLoggerClass(Logger)
    logging.getLogger("new")


def in_an_import(step):
    class Finder:
        def find_spec(self, name, *_):
            if name == "this":
                step()

    sys.meta_path.insert(0, Finder())
    import this  # noqa: F401
