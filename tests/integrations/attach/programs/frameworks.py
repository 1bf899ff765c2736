"""Each web framework with a hook or two, of which each runs a query. `serve` calls them all."""

import asyncio

import django_site
import fastapi_site
import flask
import httpx
import sqlalchemy.orm
import werkzeug.test
from aiohttp import TCPConnector, ThreadedResolver, test_utils, web
from django.core.asgi import get_asgi_application


class Base(sqlalchemy.orm.DeclarativeBase):
    pass


class Order(Base):
    """A model, since SQLAlchemy adds listeners of its own for each."""

    __tablename__ = "orders"
    id: sqlalchemy.orm.Mapped[int] = sqlalchemy.orm.mapped_column(primary_key=True)
    state = sqlalchemy.Column(sqlalchemy.Enum("open", "paid"))


engine = sqlalchemy.create_engine("sqlite://")
Base.metadata.create_all(engine)


def count_orders():
    with sqlalchemy.orm.Session(engine) as session:
        session.query(Order).count()


@web.middleware
async def layer(request, handler):
    count_orders()
    return await handler(request)


async def index(request):
    return web.Response()


async def start_aiohttp():
    app = web.Application(middlewares=[layer])
    app.router.add_get("/", index)
    connector = TCPConnector(resolver=ThreadedResolver())  # The default one starts threads.
    client = test_utils.TestClient(test_utils.TestServer(app), connector=connector)
    await client.start_server()
    return client


flask_app = flask.Flask(__name__)
flask_app.before_request(count_orders)
flask_app.add_url_rule("/", "index", lambda: "ok")
django_asgi = get_asgi_application()
loop = asyncio.new_event_loop()
aiohttp_client = loop.run_until_complete(start_aiohttp())


def get_asgi(app):
    client = httpx.AsyncClient(transport=httpx.ASGITransport(app))
    return loop.run_until_complete(client.get("http://127.0.0.1/")).status_code


def get_wsgi(app):
    with werkzeug.test.Client(app).get("/") as response:
        return response.status_code


def serve():
    return {
        *map(get_wsgi, (django_site.app, flask_app)),
        *map(get_asgi, (django_asgi, fastapi_site.app)),
        loop.run_until_complete(aiohttp_client.get("/")).status,
    }
