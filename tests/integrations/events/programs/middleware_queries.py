"""Concurrent requests through middleware that makes queries before and after a view's."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import django
from asgiref.sync import sync_to_async
from django.conf import settings
from django.db import connection
from django.http import HttpResponse
from django.test import AsyncClient, Client
from django.urls import path
from django.utils.decorators import async_only_middleware


def read(times):
    with connection.cursor() as cursor:
        for _ in range(times):
            cursor.execute("SELECT 1")


def plain(get_response):
    def plain_layer(request):
        read(1)
        response = get_response(request)
        read(2)
        return response

    return plain_layer


@async_only_middleware
def awaiting(get_response):
    async def async_layer(request):
        await sync_to_async(read)(3)
        response = await get_response(request)
        await sync_to_async(read)(4)
        return response

    return async_layer


async def requests_in_tasks():
    return await asyncio.gather(*(AsyncClient().get("/") for _ in range(5)))


urlpatterns = [path("", lambda request: HttpResponse(read(100)))]
settings.configure(
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "shop.db"}},
    MIDDLEWARE=["__main__.awaiting", "__main__.plain"],
    ROOT_URLCONF="__main__",
    ALLOWED_HOSTS=["*"],
)
django.setup()
with ThreadPoolExecutor(5) as pool:
    responses = [*pool.map(lambda _: Client().get("/"), range(5))]
responses += asyncio.run(requests_in_tasks())
assert [response.status_code for response in responses] == [200] * 10
print("{}")
