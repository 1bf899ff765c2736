import asyncio
import contextlib
import http.client
import time
from typing import Annotated

from fastapi import Depends, FastAPI, HTTPException, WebSocket
from fastapi.security import HTTPBearer
from fastapi.testclient import TestClient

app = FastAPI()


def slow_child():
    time.sleep(0.3)  # slow_child
    return "child"


async def parent(child: Annotated[str, Depends(slow_child)]):
    return child


class Page:
    def __init__(self, size: int = 10):
        self.size = size


def session():
    try:
        yield "session"
    except LookupError:
        print("rolled back")
        raise


async def slow_to_close():
    yield
    await asyncio.sleep(0.3)  # slow_to_close


@contextlib.asynccontextmanager
async def slow_to_open():
    await asyncio.sleep(0.3)  # slow_to_open
    yield


@contextlib.contextmanager
def locked():
    yield


async def connection():
    yield


def not_found():
    raise HTTPException(404)


def upstream():
    raise http.client.BadStatusLine("private")


def real():
    return "real"


def fake():
    return "fake"


AROUND = [Depends(each) for each in (session, connection, locked)]
SLOW = [Depends(each) for each in (parent, slow_child, slow_to_close, slow_to_open)]


@app.get("/slow", dependencies=[*AROUND, *SLOW, Depends(HTTPBearer(auto_error=False))])
def slow_view(page: Annotated[Page, Depends()]):
    time.sleep(0.3)
    return [type(page) is Page, page.size]


@app.get("/broken", dependencies=AROUND)
async def broken_view():
    raise LookupError("private")


@app.websocket("/socket")
async def socket(websocket: WebSocket, value: Annotated[str, Depends(real)]):
    await websocket.accept()
    await websocket.send_text(value)


app.get("/missing", dependencies=[Depends(not_found)])(real)
app.get("/upstream", dependencies=[Depends(upstream)])(real)

with TestClient(app, raise_server_exceptions=False) as client:
    for path in ("/slow?size=3", "/broken", "/missing", "/upstream", "/openapi.json"):
        response = client.get(path)
        print(response.status_code, response.text)
    for overrides in ({}, {real: fake}):
        app.dependency_overrides = overrides
        with client.websocket_connect("/socket") as opened:
            print(opened.receive_text())
