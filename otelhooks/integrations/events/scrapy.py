"""Scrapy's signal receivers, downloader and spider middleware, and item pipelines."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from otelhooks.kit import Integration, Outcome, Receivers, Subscribers

_ROUTINE: dict[str, Outcome] = dict.fromkeys(
    ("DropItem", "IgnoreRequest", "DontCloseSpider", "CloseSpider", "StopDownload"), "allow"
)
"""These steer a crawl. As denials, each duplicate that a pipeline drops would get a span."""


def _until_it_fires(result: Any, end: Callable[[Any, BaseException | None], None]) -> bool:
    twisted = sys.modules["twisted.internet.defer"]
    if not isinstance(result, twisted.Deferred):
        return False

    def pass_on(value: Any) -> Any:
        if isinstance(value, twisted.Failure):
            end(None, value.value)
        else:
            end(value, None)
        return value

    result.addBoth(pass_on)
    return True


_awaited = partial(Receivers, later=_until_it_fires)

_SIGNALS = _awaited(
    "scrapy.utils.signal",
    # It picks each receiver's arguments by reading its code, so it must get the real one.
    applied_by="robustApply",
    called_by=["send_catch_log", "_send_catch_log_deferred", "_send_catch_log_asyncio"],
    event="signal",
)

_DOWNLOADER = _awaited(
    "scrapy.core.downloader.middleware:DownloaderMiddlewareManager",
    applied_by="_handle_mw_method",
    called_by=["_process_request", "_process_response", "_process_exception"],
)

_is_the_projects = Subscribers("scrapy", ["scrapy"]).times
_spider = partial(Receivers, "scrapy.core.spidermw:SpiderMiddlewareManager", kept_in="methods")


def _chain(method: str, **options: Any) -> Receivers:
    """A chain of spider middleware. Most are all Scrapy's own, and it is quicker to skip those."""

    def has_the_projects(self: Any) -> bool:
        return any(map(_is_the_projects, filter(None, self.methods[method])))

    return _spider(called_by=f"_{method}", name=method, when=has_the_projects, **options)


_SPIDER = [
    _chain("process_spider_input"),
    _chain("process_spider_output", inner="result", yields=True),
    _chain("process_spider_exception", yields=True),
    _spider(
        called_by="_process_chain",
        when=lambda methodname: methodname == "process_start",
        name="process_start",
        inner=0,
        yields=True,
    ),
    # Scrapy's own middleware and receiver call these methods of the project's subclasses.
    Receivers("scrapy.spidermiddlewares.base:BaseSpiderMiddleware", methods=r"get_processed_\w+"),
    Receivers("scrapy.spiders:Spider", methods="closed"),
]

# No pipeline runs unless the project lists it, so even Scrapy's own are timed.
_pipeline = partial(
    _awaited, "scrapy.pipelines:ItemPipelineManager", kept_in="methods", built_in=[]
)
_PIPELINES = [
    _pipeline(
        called_by="_process_chain",
        when=lambda self, methodname: methodname == "process_item" and self.methods[methodname],
        name="process_item",
    ),
    _pipeline(
        called_by=["_process_parallel_asyncio", "_process_parallel_dfd"],
        event="methodname",
        names_are_public=True,
    ),
]

INTEGRATION = Integration(
    "scrapy",
    ["scrapy"],
    [_SIGNALS, _DOWNLOADER, *_SPIDER, *_PIPELINES],
    {"scrapy": "==2.20.*"},
    control_flow=_ROUTINE,
)
