"""Middleware must return None, and the scenario's don't. So each gets a manager of its own."""

import asyncio
import sys
from types import SimpleNamespace

from scrapy import Request, Spider
from scrapy.core.downloader.middleware import DownloaderMiddlewareManager
from scrapy.core.spidermw import SpiderMiddlewareManager
from scrapy.crawler import Crawler
from scrapy.exceptions import _InvalidOutput
from scrapy.http import Response
from scrapy.pipelines import ItemPipelineManager

hook, components = sys.argv[1], {}
crawler = Crawler(Spider, {"TELNETCONSOLE_ENABLED": False, "REMOTE_CONTROL_ENABLED": False})
request = Request("data:,")


def subscribe(function):
    components[function] = SimpleNamespace(**{hook: function})


def unsubscribe(function):
    del components[function]


async def download(request):
    return Response(request.url)


async def scrape(response, request):
    return [repr(getattr(response, "value", response))]


async def through(middleware):
    try:
        if hook == "process_request":
            manager = DownloaderMiddlewareManager(middleware, crawler=crawler)
            return await manager.download_async(download, request)
        manager = SpiderMiddlewareManager(middleware, crawler=crawler)
        output = await manager.scrape_response_async(scrape, await download(request), request)
        return [each async for each in output]
    except _InvalidOutput as error:
        return str(error)


def send():
    if hook == "process_item":
        manager = ItemPipelineManager(*components.values(), crawler=crawler)
        return asyncio.run(manager.process_item_async({}))
    return [asyncio.run(through(each)) for each in components.values()]
