"""Formats figures, outcomes and links, so that every page words them alike."""

from datetime import datetime

from otelhooks.core.text import duration, nearby
from otelhooks.report.index.selection import Selection
from otelhooks.report.pages.addresses import to, to_calls
from otelhooks.report.pages.parts import Cell, Text, Tone
from otelhooks.report.reading import items
from otelhooks.report.reading.items import Item, Labels
from otelhooks.report.reading.spans import queries_of
from otelhooks.report.views import ids
from otelhooks.report.views.details import RecordedFrame
from otelhooks.report.views.distributions import Spread
from otelhooks.report.views.spending import Spending
from otelhooks.telemetry.slow_calls import explanation

NOTHING = Text("-", value=-1)
_MAX_FRAMES = 8
_OUTCOMES: dict[str, tuple[str, Tone]] = {
    "deny": ("denied", "denied"),
    "block": ("blocked", "denied"),
    "ask": ("asked", "denied"),
    "error": ("failed", "failed"),
    "failed": ("failed", "failed"),
    "lost": ("lost", "failed"),
    "timeout": ("timed out", "failed"),
    items.UNFINISHED: ("not finished", "slow"),
}


def number(count: int, link: str | None = None) -> Text:
    return Text(f"{count:,}", link if count else None, value=count)


def count_of(calls: Selection) -> Text:
    return number(calls.count, to_calls(calls))


def time(seconds: float, link: str | None = None, is_estimate: bool = False) -> Text:
    return Text("~" * is_estimate + duration(seconds), link, value=seconds)


def percentiles(spread: Spread, calls: Selection) -> list[Cell]:
    """The cells for p50, p95 and the maximum."""
    longest = time(spread.max, to_calls(calls, order="longest")) if spread.count else NOTHING
    if not spread.buckets:
        return [[NOTHING], [NOTHING], [longest]]
    return [*([time(p, None, spread.estimated)] for p in (spread.p50, spread.p95)), [longest]]


def total(spread: Spread) -> Text:
    return time(spread.total) if spread.count else NOTHING


def cost(spending: Spending) -> Text:
    """The cost in dollars, with a plus sign if some of the models have no price."""
    if (dollars := spending.cost) is None:
        return NOTHING
    amount = f"{dollars:,.2f}" if dollars >= 1 else f"{dollars:.4f}"
    return Text(f"${amount}{'+' if spending.unpriced else ''}", value=dollars)


def clock(at: int, precision: str = "seconds") -> str:
    """A timestamp as text, in this machine's time zone."""
    return datetime.fromtimestamp(at / 1e9).isoformat(" ", precision)


def slow_cause(labels: Labels) -> str:
    """Why a call was slow, and where."""
    what = explanation.doing(labels.cause, labels.waited_on) or "and could not be sampled"
    return f"{what} at {nearby(labels.slow_at)}" if labels.slow_at else what


def queries(call: Item) -> list[Text]:
    return [Text(said, style="aside")] if (said := str(queries_of(call))) else []


def stack(frames: list[RecordedFrame], whole: bool = False) -> list[str]:
    lines = [f"{nearby(frame.file)}:{frame.line} in {frame.function}" for frame in frames]
    half = _MAX_FRAMES // 2
    return lines if whole or len(lines) <= _MAX_FRAMES else [*lines[:half], "...", *lines[-half:]]


def status(board: str, name: str) -> str:
    return name if board == "default" else f"{board}: {name}"


def outcome(name: str) -> Text:
    word, tone = _OUTCOMES.get(name, ("ok" if name == "allow" else name, "quiet"))
    return Text(word, style=tone)


def problems(labels: Labels) -> list[Text]:
    """Badges for whatever was unusual about a call, followed by the reasons."""
    ended = "deny" if labels.denied_by and labels.outcome not in items.DENIED else labels.outcome
    found = [] if ended in ("", "allow", "running") else [outcome(ended)]
    flags: list[tuple[object, str, Tone]] = [
        (labels.is_ignored, "not enforced", "quiet"),
        (labels.failed_open, "failed open", "failed"),
        (labels.is_slow, "had not returned" if labels.kind == items.STALL else "slow", "slow"),
    ]
    found += [Text(word, style=tone) for is_so, word, tone in flags if is_so]
    by = labels.denied_by if labels.origin == items.EVENT else ""
    why = [
        ": ".join(filter(None, [by and f"by {by}", labels.reason])),
        labels.error,
        slow_cause(labels) if labels.cause else "",
    ]
    return found + [Text(text, style="aside") for text in why if text]


def run_outcome(run: Labels) -> list[Text]:
    return [outcome("allow")] * (run.outcome == "allow") + problems(run)


def owner_link(item: Item) -> list[Text]:
    """A link to the task, the job or the run that the item belongs to."""
    if item.key and (what := ids.owner_of(item.labels)):
        return [Text(f"{what} {item.key}", to(f"/{what}", id=item.key))]
    if item.run and item.labels.agent:
        return [Text(f"run {item.run[:8]}", to("/run", id=item.run))]
    return []
