"""Starlette keeps no record of its tasks, so this program keeps one."""

import functools
import sys

import scenario
from starlette.applications import Starlette
from starlette.background import BackgroundTasks
from starlette.responses import Response
from starlette.routing import Route
from starlette.testclient import TestClient

words, results = {}, {}


def recorded(function):
    words[function.__name__] = "skipped"

    @functools.wraps(function)
    def run(*args, **kwargs):
        words[function.__name__] = "error"
        results[function.__name__] = function(*args, **kwargs)
        words[function.__name__] = "success"

    return run


def fill(tasks):
    tasks.add_task(recorded(scenario.add), "private", other=" sum")
    tasks.add_task(recorded(scenario.crash))
    tasks.add_task(recorded(scenario.never))
    scenario.note("submitted")
    return tasks


if "fastapi" in sys.argv:
    import fastapi

    app = fastapi.FastAPI()

    @app.get("/")
    def index(tasks: fastapi.BackgroundTasks):
        fill(tasks)
else:
    app = Starlette(routes=[Route("/", lambda _: Response(background=fill(BackgroundTasks())))])


def submit():
    print(TestClient(app, raise_server_exceptions=False).get("/").status_code)


scenario.main(submit, lambda: (words, results["add"]))
