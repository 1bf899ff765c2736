"""A crawl of its own server, through every kind of hook. It prints how often each was called."""

import asyncio
import json
import os
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import scrapy
from scrapy import signals
from scrapy.crawler import AsyncCrawlerProcess, CrawlerProcess
from scrapy.exceptions import DontCloseSpider, DropItem, IgnoreRequest
from scrapy.spidermiddlewares.base import BaseSpiderMiddleware
from scrapy.utils.defer import maybe_deferred_to_future
from twisted.internet.defer import Deferred

REACTOR = os.environ["REACTOR"]
calls, items = Counter(), []
audited = object()


def called(name, event):
    calls[f"{name} scrapy.{event}"] += 1


def after(seconds, value=None):
    """A Deferred that fires later, on any of the reactors or on none."""
    deferred = Deferred()
    if REACTOR == "none":
        asyncio.get_running_loop().call_later(seconds, deferred.callback, value)
    else:
        from twisted.internet import reactor

        reactor.callLater(seconds, deferred.callback, value)
    return deferred


class Page(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


class Downloads:
    async def process_request(self, request):
        called("Downloads.process_request", "process_request")
        if request.url.endswith("ignored"):
            raise IgnoreRequest("private")

    def process_response(self, request, response, spider):  # The old signature.
        called("Downloads.process_response", "process_response")
        return response

    def process_exception(self, request, exception):
        called("Downloads.process_exception", "process_exception")


class Passes:
    async def process_start(self, start):
        called("Passes.process_start", "process_start")
        async for each in start:
            yield each

    def process_spider_input(self, response):
        called("Passes.process_spider_input", "process_spider_input")

    async def process_spider_output(self, response, result):
        called("Passes.process_spider_output", "process_spider_output")
        async for each in result:
            yield each


class Dawdles:
    async def process_spider_output(self, response, result):
        called("Dawdles.process_spider_output", "process_spider_output")
        async for each in result:
            if each == {"page": "first"}:
                time.sleep(0.3)  # Dawdles
            yield each

    def process_spider_exception(self, response, exception):
        called("Dawdles.process_spider_exception", "process_spider_exception")
        time.sleep(0.3)  # Recovers
        yield {"page": "recovered"}


class Stamps(BaseSpiderMiddleware):
    def get_processed_item(self, item, response):
        called("Stamps.get_processed_item", "get_processed_item")
        return item


class Filter:
    def open_spider(self):
        called("Filter.open_spider", "open_spider")

    def process_item(self, item):
        called("Filter.process_item", "process_item")
        if item["page"] == "duplicate":
            raise DropItem("private")
        return item


class Store:
    def process_item(self, item):
        called("Store.process_item", "process_item")
        if item["page"] == "unstorable":
            return after(0).addCallback(lambda _: 1 / 0)
        return after(0.3 if item["page"] == "first" else 0, item)

    async def close_spider(self):
        called("Store.close_spider", "close_spider")
        await maybe_deferred_to_future(after(0.3))  # Closes


class Collector:
    def __call__(self, item):  # Scrapy must still see that it takes only this argument.
        called("Collector", "item_scraped")
        items.append(item["page"])


async def on_item(item):
    called("on_item", "item_scraped")
    crawler.signals.send_catch_log(audited)


def on_audit():
    called("on_audit", "audited")


def on_open(spider):
    called("on_open", "spider_opened")
    return after(0.3)


def on_idle(spider):
    called("on_idle", "spider_idle")
    if calls["on_idle scrapy.spider_idle"] == 1:
        crawler.engine.crawl(scrapy.Request(f"{site}/broken"))
        raise DontCloseSpider


class Shop(scrapy.Spider):
    name = "shop"

    async def start(self):
        time.sleep(0.3)
        yield scrapy.Request(f"{site}/ignored")
        yield scrapy.Request(f"{site}/first")

    def parse(self, response):
        time.sleep(0.3)
        if response.url.endswith("broken"):
            raise LookupError("private")
        yield from ({"page": page} for page in ("duplicate", "unstorable", "first"))

    def closed(self, reason):
        called("Shop.closed", "closed")


server = ThreadingHTTPServer(("127.0.0.1", 0), Page)
threading.Thread(target=server.serve_forever, daemon=True).start()
site = f"http://127.0.0.1:{server.server_port}"
settings = {
    "TELNETCONSOLE_ENABLED": False,
    "REMOTE_CONTROL_ENABLED": False,
    "HTTPPROXY_ENABLED": False,
    "LOG_ENABLED": False,
    "DOWNLOADER_MIDDLEWARES": {Downloads: 1},
    "SPIDER_MIDDLEWARES": {Stamps: 1, Dawdles: 2, Passes: 3},
    "ITEM_PIPELINES": {Filter: 1, Store: 2},
}
if REACTOR == "none":
    process = AsyncCrawlerProcess({**settings, "TWISTED_REACTOR_ENABLED": False})
else:
    process = CrawlerProcess({**settings, "TWISTED_REACTOR": f"twisted.internet.{REACTOR}"})
crawler, collector = process.create_crawler(Shop), Collector()
crawler.signals.connect(collector, signals.item_scraped)
crawler.signals.connect(on_item, signals.item_scraped)
crawler.signals.connect(on_audit, audited)
crawler.signals.connect(on_open, signals.spider_opened)
crawler.signals.connect(on_idle, signals.spider_idle)
process.crawl(crawler)
process.start()
print(json.dumps({"calls": calls, "items": sorted(items)}, sort_keys=True))
