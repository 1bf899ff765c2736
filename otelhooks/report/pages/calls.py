"""The calls behind a count: their figures, how they ended, and the first few in some order."""

from otelhooks.core.text import nearby
from otelhooks.report.index.selection import Selection, Window
from otelhooks.report.index.snapshot import Snapshot
from otelhooks.report.pages import findings, notes, rows, wording
from otelhooks.report.pages.addresses import Address, NoSuchPage, to_calls
from otelhooks.report.pages.parts import (
    Choices,
    Column,
    Distribution,
    Facts,
    Note,
    Page,
    Part,
    Section,
    Table,
    Text,
    words,
)
from otelhooks.report.reading import items
from otelhooks.report.reading.items import Labels
from otelhooks.report.views import denials, recording
from otelhooks.report.views.spreads import spread_of
from otelhooks.report.views.subscribers import subscribers

FIRST_FEW = 30
_MAX_ROWS = 1920
_MAX_GROUPS = 20

# Each kind's title and tab, and the orders that its calls can be put in.
_TIMED = ("newest", "longest")
_KINDS = {
    items.HOOK: ("Subscriber calls", "/subscribers", _TIMED),
    items.STALL: ("Stalls", "/subscribers", _TIMED),
    items.RUN: ("Runs", "/runs", (*_TIMED, "most tokens")),
    items.MODEL: ("Model calls", "/tools", (*_TIMED, "most tokens")),
    items.TOOL: ("Tool calls", "/tools", _TIMED),
    items.DENIAL: ("Denials", "/denials", ("newest",)),
    items.STAY: ("Stays", "/board", (*_TIMED, "oldest untimed")),
    items.JOB: ("Attempts", "/jobs", _TIMED),
    items.JOB_WAIT: ("Waits", "/jobs", _TIMED),
    recording.EVENT: ("Events", "/events", ("newest",)),
}
_RUN_FILTERS: dict[str, dict[str, object]] = {
    "all": {},
    "with denials": {"has_denials": True},
    "failed": {"outcome": items.FAILED},
    "not finished": {"outcome": "unfinished"},
}


def page(snapshot: Snapshot, address: Address) -> Page:
    if (kind := address.get("kind")) not in _KINDS:
        raise NoSuchPage(f"there is no such kind of call as {kind!r}")
    title, tab, _ = _KINDS[kind]
    is_now = address.get("order") == "oldest untimed"
    calls = _selected(snapshot.during(Window()) if is_now else snapshot, kind).where(
        **address.filters
    )
    subject = next(filter(None, map(address.get, ("name", "denied_by", "event", "agent"))), "")
    sections = [
        Section("", [*_figures(calls, kind), *_finding(snapshot, address)]),
        Section("How they ended", _endings(calls)),
        Section(title, listing(calls, kind, address)),
    ]
    return Page(subject or title, tab, _described(title, address), sections, can_narrow=not is_now)


def listing(calls: Selection, kind: str, address: Address) -> list[Part]:
    orders = _KINDS[kind][2]
    order = address.get("order") if address.get("order") in orders else orders[0]
    asked = address.get("rows")
    limit = min(int(asked), _MAX_ROWS) if asked.isdecimal() and len(asked) < 9 else FIRST_FEW
    calls = calls.where(**address.filters)
    if address.get("q"):
        calls = calls.matching(lambda labels: address.finds(*_texts(labels)))
    found = calls.first(order, limit)
    total = calls.untimed if order == "oldest untimed" else calls.recorded
    parts: list[Part] = [*_choices(kind, order, address)]
    parts.append(rows.table(kind, found) if found else Note([Text("None here.")]))
    if total > len(found):
        more = address.with_values(rows=4 * limit) if limit < _MAX_ROWS else None
        advice = Text("Show more", more) if more else Text("Narrow the time to see others.")
        parts.append(Note([Text(f"The first {len(found):,} of {total:,}."), advice]))
    if (unrecorded := calls.count - calls.recorded) > 0:
        why = "they are only in the metrics, as quick calls may be, or their details were dropped"
        parts.append(Note([Text(f"{unrecorded:,} more can't be opened: {why}.")]))
    return parts


def _selected(snapshot: Snapshot, kind: str) -> Selection:
    if kind == items.DENIAL:
        return denials.recorded(snapshot)
    return recording.all_events(snapshot) if kind == recording.EVENT else snapshot.of_kind(kind)


def _texts(labels: Labels) -> list[str]:
    said = [text.text for text in wording.trouble(labels)]
    return [
        labels.name,
        labels.place,
        labels.event,
        labels.agent,
        labels.tool,
        labels.outcome,
        *said,
    ]


def _choices(kind: str, order: str, address: Address) -> list[Choices]:
    names = {"oldest untimed": "still there"}
    orders = [
        Text(
            names.get(each, each),
            None if each == order else address.with_values(order=each, rows=None),
        )
        for each in _KINDS[kind][2]
    ]
    found = [Choices("Order", orders)] if len(orders) > 1 else []
    if kind == items.RUN:
        cleared = dict.fromkeys(("has_denials", "outcome", "rows"))
        here = address.with_values(rows=None)
        links = {name: address.with_values(**cleared | only) for name, only in _RUN_FILTERS.items()}
        found.append(
            Choices("Show", [Text(n, None if to == here else to) for n, to in links.items()])
        )
    return found


def _described(title: str, address: Address) -> list[Text]:
    """The filters, but for the one in the title."""
    found = [Text(title)]
    for label, values in address.filters.items():
        if label == "outcome":
            found += [wording.outcome(str(value)) for value in values]
        elif values == (True,):
            found.append(Text(label.removeprefix("is_").replace("_", " "), style="quiet"))
        elif label != "name" and values[0] and values != ("default",):
            found.append(
                Text(f"· {label.replace('_', ' ').replace('place', 'at')} {nearby(str(values[0]))}")
            )
    return found


def _figures(calls: Selection, kind: str) -> list[Part]:
    facts = [(_KINDS[kind][0], wording.number(calls.count))]
    if (
        kind in (items.DENIAL, items.STALL, recording.EVENT)
        or not (spread := spread_of(calls, kind)).count
    ):
        return [Facts(facts)]
    p50, p95 = (wording.time(p, None, spread.estimated) for p in (spread.p50, spread.p95))
    facts += [
        ("Total", wording.total(spread)),
        ("p50", p50),
        ("p95", p95),
        ("Max", wording.time(spread.max)),
    ]
    return [Facts(facts), Distribution(spread.buckets)]


def _finding(snapshot: Snapshot, address: Address) -> list[Part]:
    if address.get("kind") != items.HOOK or address.get("outcome"):
        return []
    who = (address.get("name"), address.get("place"))
    found = (row for row in subscribers(snapshot) if (row.name, row.location) == who)
    return [findings.slowness(snapshot, row) for row in found if row.worst or row.cause]


def _endings(calls: Selection) -> list[Part]:
    """Only recorded calls say why. Nothing, if all ended well."""
    recorded = calls.matching(lambda labels: labels.origin != items.METRIC)
    groups = recorded.by("outcome", "error", "reason", "tool")
    if all(
        outcome in ("", "allow", "completed", "running") and not tool
        for outcome, _, _, tool in groups
    ):
        return []
    ranked = sorted(groups.items(), key=lambda group: -group[1].count)
    table = Table(
        [words("Ending"), Column("Count")],
        [
            [
                [wording.outcome(outcome or "deny"), *(Text(text) for text in why if text)],
                [wording.number(of.count, to_calls(of))],
            ]
            for (outcome, *why), of in ranked[:_MAX_GROUPS]
        ],
    )
    return [table, *notes.more(len(ranked) - _MAX_GROUPS)]
