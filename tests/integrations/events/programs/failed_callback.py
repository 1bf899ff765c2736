"""Prints the response of a failed callback, or None if reference counts have freed it."""

import asyncio
import gc
import weakref

from scrapy import Request, Spider
from scrapy.core.spidermw import SpiderMiddlewareManager
from scrapy.crawler import Crawler
from scrapy.http import Response


class Passes:
    async def process_spider_output(self, response, result):
        async for each in result:
            yield each


async def scrape(response, request):
    return (1 / 0 for _ in "x")


async def main():
    manager = SpiderMiddlewareManager(Passes(), crawler=Crawler(Spider))
    alive = weakref.ref(response := Response("data:,"))
    request = Request("data:,")
    try:
        async for _ in await manager.scrape_response_async(scrape, response, request):
            pass
    except ZeroDivisionError:
        del response
    return alive


gc.disable()
print(asyncio.run(main())())
