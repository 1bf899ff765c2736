"""Real crawls. `test_contract.py` has what Scrapy shares with other event systems."""

import json
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).with_name("programs")
CRAWL = (PROGRAMS / "crawl.py").read_text()
REACTORS = ["asyncioreactor.AsyncioSelectorReactor", "selectreactor.SelectReactor", "none"]


def line_of(comment):
    return next(n for n, line in enumerate(CRAWL.splitlines(), 1) if line.endswith(f"# {comment}"))


@pytest.mark.parametrize("reactor", REACTORS)
def test_each_hook_is_counted_and_blamed_only_for_its_own_work(
    programs, compare, receiver, reactor
):
    programs.use("web")
    env = {"REACTOR": reactor, "OTELHOOKS_SLOW_MS": "250"}
    truth = json.loads(compare(CRAWL, env=env))
    assert truth["items"] == ["first", "recovered"]

    counted, failed = {}, set()
    for point in receiver.points("otelhooks.handler.duration"):
        name = point.labels["otelhooks.subscriber"].removeprefix("__main__.")
        key = f"{name} {point.labels['otelhooks.event']}"
        counted[key] = counted.get(key, 0) + point.count
        if (outcome := point.labels["otelhooks.outcome"]) != "allow":
            failed.add((name, outcome, point.count))
    assert counted == truth["calls"]
    assert len(counted) == 19
    assert failed == {("Store.process_item", "error", 1)}

    events = {"item_scraped": 2, "process_item": 4, "process_spider_output": 3, "audited": 2}
    for event, count in events.items():
        assert receiver.count("otelhooks.events", {"otelhooks.event": f"scrapy.{event}"}) == count

    slow = {
        span.name.removeprefix("hook __main__."): span.attributes.get("otelhooks.slow_at", "")
        for span in receiver.spans("hook")
        if span.attributes["otelhooks.slow"]
    }
    lines = {
        "Dawdles.process_spider_output": "Dawdles",
        "Dawdles.process_spider_exception": "Recovers",
        "Store.close_spider": "Closes",
    }
    assert set(slow) == {*lines, "Store.process_item", "on_open"}
    for name, comment in lines.items():
        assert f"app.py:{line_of(comment)} " in slow[name]


def test_a_failed_callbacks_response_is_freed_without_the_garbage_collector(programs, compare):
    """Scrapy stops downloading while too many responses are alive."""
    programs.use("web")
    assert compare((PROGRAMS / "failed_callback.py").read_text()) == "None\n"
