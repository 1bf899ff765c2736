"""Background tasks that never run, and those that no request made."""

import pytest

from tests.support.jobs import endings

APP = """
    import asyncio, copy, weakref
    from fastapi import BackgroundTasks, FastAPI, HTTPException, Response
    from fastapi.testclient import TestClient
    from starlette.background import BackgroundTask

    app = FastAPI()
    get = TestClient(app, raise_server_exceptions=False).get

    async def mail(*args, **kwargs):
        print("mail", kwargs)
"""


@pytest.fixture(autouse=True)
def environment(programs):
    programs.use("queues")


def test_tasks_that_their_request_leaves_behind_are_cancelled(compare, receiver):
    source = """
        @app.get("/{ending}")
        def index(ending: str, tasks: BackgroundTasks):
            tasks.add_task(mail)
            if ending == "replaced":
                return Response(background=BackgroundTask(print, "instead"))
            raise HTTPException(404) if ending == "refused" else ValueError("private")

        print([get(path).status_code for path in ("/replaced", "/refused", "/broken")])
    """
    assert compare(APP, source) == "instead\n[200, 404, 500]\n"
    assert endings(receiver) == [*[("mail", "cancelled")] * 3, ("print", "completed")]
    assert [len(receiver.events(name)) for name in ("job_submitted", "job_started")] == [4, 1]


def test_a_task_that_is_made_once_is_a_new_job_each_time_it_runs(compare, receiver):
    source = """
        shared, unused = BackgroundTask(mail, task=1), BackgroundTask(print)
        app.get("/")(lambda: Response(background=shared))
        get("/"), get("/"), asyncio.run(shared())
    """
    assert compare(APP, source) == "mail {'task': 1}\n" * 3
    assert endings(receiver) == [("mail", "completed")] * 3
    assert len({event.data["job_id"] for event in receiver.events("job_submitted")}) == 3


def test_middleware_may_run_the_task_of_a_mounted_application(compare, receiver):
    source = """
        from fastapi import Request

        app.mount("/inner", inner := FastAPI())

        @inner.get("/")
        def index(request: Request):
            request.state.later = BackgroundTask(mail)

        @app.middleware("http")
        async def run_later(request, call_next):
            response = await call_next(request)
            response.background = request.state.later
            return response

        get("/inner/")
    """
    assert compare(APP, source) == "mail {}\n"
    assert endings(receiver) == [("mail", "completed")]


def test_a_task_is_left_as_it_was_and_a_subclass_is_not_misjudged(compare, receiver):
    source = """
        class Own(BackgroundTask):
            async def __call__(self):
                await self.func()

        @app.get("/")
        def index():
            task = BackgroundTask(print, task="private")
            print(sorted(vars(copy.deepcopy(task))))
            dropped = weakref.ref(task)
            del task
            print(dropped())
            return Response(background=Own(mail))

        get("/")
    """
    assert compare(APP, source).endswith("None\nmail {}\n")
    assert endings(receiver) == [("print", "cancelled")]
