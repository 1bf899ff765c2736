"""A FastAPI site with a layer and a dependency. /own says if the layer's class is intact."""

from fastapi import Depends, FastAPI


class Stamp:
    def __init__(self, app):
        self.app = app

    async def __call__(self, scope, receive, send):
        await self.app(scope, receive, send)


async def current_user():
    return "ada"


own_call = Stamp.__call__
app = FastAPI()
app.add_middleware(Stamp)


@app.get("/", dependencies=[Depends(current_user)])
async def index():
    return "ok"


@app.get("/own")
async def own():
    return Stamp.__call__ is own_call
