"""The calls behind a count: their figures, how they ended, and the first few in some order."""

from otelhooks.core.text import nearby
from otelhooks.report.index.selection import Selection, Window
from otelhooks.report.index.snapshot import Snapshot
from otelhooks.report.pages.addresses import Address, NoSuchPage, to_calls
from otelhooks.report.pages.parts import (
    Choices,
    DataTable,
    Distribution,
    Facts,
    Note,
    Page,
    Part,
    Section,
    TableColumn,
    Text,
    text_column,
)
from otelhooks.report.pages.pieces import findings, notes, rows, searching, wording
from otelhooks.report.reading import items
from otelhooks.report.views import denials, recording
from otelhooks.report.views.distributions import spread_of
from otelhooks.report.views.subscribers import SubscriberSummary, subscribers

_FIRST_FEW = 30
_MAX_ROWS = 1920
_MAX_GROUPS = 20

# Each kind's title and tab, and the orders that its calls can be put in.
_TIMED = ("newest", "longest")
_KINDS = {
    items.HOOK: ("Subscriber calls", "/subscribers", _TIMED),
    items.RUN: ("Runs", "/runs", (*_TIMED, "most tokens")),
    items.MODEL: ("Model calls", "/tools", (*_TIMED, "most tokens")),
    items.TOOL: ("Tool calls", "/tools", _TIMED),
    items.DENIAL: ("Denials", "/denials", ("newest",)),
    items.STAY: ("Stays", "/board", (*_TIMED, "still there")),
    items.JOB: ("Attempts", "/jobs", _TIMED),
    items.JOB_WAIT: ("Waits", "/jobs", _TIMED),
    recording.EVENT: ("Events", "/events", ("newest",)),
}
_ALL_RUNS: dict[str, object] = {"has_denials": None, "outcome": None}
_RUN_FILTERS = {
    "all": _ALL_RUNS,
    "with denials": _ALL_RUNS | {"has_denials": (True,)},
    "failed": _ALL_RUNS | {"outcome": items.FAILED},
    "not finished": _ALL_RUNS | {"outcome": (items.UNFINISHED,)},
}
_WORD_BEFORE_FILTER = {
    "place": "at",
    "event": "on",
    "error": "with",
    "tool": "of",
    "denied_by": "by",
    "agent": "by",
    "reason": "because:",
}


def page(snapshot: Snapshot, address: Address) -> Page:
    if (kind := address.get("kind")) not in _KINDS:
        raise NoSuchPage(f"there is no such kind of call as {kind!r}")
    title, tab, _ = _KINDS[kind]
    if address.get("order") == "still there":  # These tasks may have arrived before the window.
        snapshot = snapshot.during(Window(until=snapshot.window.until))
    calls = _selected(snapshot, kind).where(**address.filters)
    subject = next(filter(None, map(address.get, ("name", "denied_by", "event", "agent"))), "")
    subscriber = _subscriber(snapshot, address)
    hung = subscriber.hung if subscriber else []
    why = []
    if subscriber and subscriber.was_late:
        why.append(findings.of_subscriber(snapshot, subscriber))
    elif subscriber and subscriber.queries.total:
        why += findings.quick_but_costly(snapshot, [subscriber])
    sections = [
        Section("", [*_figures(calls, kind, len(hung)), *why]),
        Section("How they ended", _endings(calls)),
        Section("Never returned", [rows.table(items.STALL, hung[:_MAX_ROWS])] if hung else []),
        Section(title, listing(calls, kind, address) if calls.count or not hung else []),
    ]
    return Page(subject or title, tab, _described(title, address), sections)


def listing(calls: Selection, kind: str, address: Address) -> list[Part]:
    title, _, orders = _KINDS[kind]
    order = address.get("order") if address.get("order") in orders else orders[0]
    asked = address.get("rows")
    limit = min(int(asked), _MAX_ROWS) if asked.isdecimal() and len(asked) < 9 else _FIRST_FEW
    calls = searching.narrowed(calls.where(**address.filters), address)
    found = calls.first(order, limit)
    total = {"still there": calls.untimed, "longest": calls.timed}.get(order, calls.recorded)
    parts: list[Part] = [*_choices(kind, order, address)]
    if found:
        parts.append(rows.table(kind, found))
    if total > len(found):
        more = address.with_values(rows=4 * limit) if limit < _MAX_ROWS else None
        advice = Text("Show more", more) if more else Text("Narrow the time to see others.")
        parts.append(Note([Text(f"The first {len(found):,} of {total:,}."), advice]))
    if (unrecorded := calls.count - calls.recorded) > 0:
        which = f"{unrecorded:,} more" if found else f"These {unrecorded:,}"
        parts.append(
            Note(
                [Text(f"{which} were only counted, and can't be opened. {_why_only_counted(kind)}")]
            )
        )
    elif not found:
        parts.append(searching.nothing(title.lower(), address))
    return parts


def _why_only_counted(kind: str) -> str:
    if kind == items.HOOK:
        return "A quick call may have no span: --handler-spans all gives each one."
    return "Their details were dropped, or are not recorded yet."


def _selected(snapshot: Snapshot, kind: str) -> Selection:
    if kind == items.DENIAL:
        return denials.recorded(snapshot)
    return recording.all_events(snapshot) if kind == recording.EVENT else snapshot.of_kind(kind)


def _choices(kind: str, order: str, address: Address) -> list[Choices]:
    def choice(text: str, is_chosen: bool, **values: object) -> Text:
        return Text(text, None if is_chosen else address.with_values(rows=None, **values))

    orders = _KINDS[kind][2]
    links = [choice(o, o == order, order=o) for o in orders]
    found = [Choices("Order", links)] if len(orders) > 1 else []
    if kind == items.RUN:
        now = {name: address.filters.get(name) for name in _ALL_RUNS}
        links = [choice(text, only == now, **only) for text, only in _RUN_FILTERS.items()]
        found.append(Choices("Show", links))
    return found


def _described(title: str, address: Address) -> list[Text]:
    """The filters in words, except the one that is in the title."""
    found = [Text(title)]
    for label, values in address.filters.items():
        if label == "outcome":
            found += [wording.outcome(str(value)) for value in values]
        elif values == (True,):
            found.append(Text(label.removeprefix("is_").replace("_", " "), style="quiet"))
        elif label != "name" and values[0] and values != ("default",):
            found.append(Text(f"{_WORD_BEFORE_FILTER.get(label, label)} {nearby(str(values[0]))}"))
    return found


def _figures(calls: Selection, kind: str, hung: int) -> list[Part]:
    facts = [(_KINDS[kind][0], wording.number(calls.count + hung))]
    if kind in (items.DENIAL, recording.EVENT) or not (spread := spread_of(calls, kind)).count:
        return [Facts(facts)]
    p50, p95 = (wording.time(p, None, spread.estimated) for p in (spread.p50, spread.p95))
    times = {
        "Total": wording.total(spread),
        "p50": p50,
        "p95": p95,
        "Max": wording.time(spread.max),
    }
    return [Facts([*facts, *times.items()]), Distribution(spread.buckets)]


def _subscriber(snapshot: Snapshot, address: Address) -> SubscriberSummary | None:
    """The subscriber that this page is about, if it shows all the calls of just one."""
    if address.get("kind") != items.HOOK or address.filters.keys() != {"name", "place"}:
        return None
    who = (address.get("name"), address.get("place"))
    return next((row for row in subscribers(snapshot) if (row.name, row.location) == who), None)


def _endings(calls: Selection) -> list[Part]:
    """A table of how the calls ended, unless all went well. Metrics have no reasons to show."""
    recorded = calls.matching(lambda labels: labels.origin != items.METRIC)
    groups = recorded.by("outcome", "error", "reason", "tool")
    usual = ("", "allow", "completed", "running")
    if all(outcome in usual and not tool for outcome, _, _, tool in groups):
        return []
    ranked = sorted(groups.items(), key=lambda group: -group[1].count)
    table = DataTable(
        [text_column("Ending"), TableColumn("Count")],
        [
            [
                [wording.outcome(outcome or "deny"), *(Text(text) for text in why if text)],
                [wording.number(of.count, to_calls(of))],
            ]
            for (outcome, *why), of in ranked[:_MAX_GROUPS]
        ],
    )
    return [table, *notes.left_out(len(ranked) - _MAX_GROUPS)]
