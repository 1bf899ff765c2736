"""The page of one run, trace, task or job."""

from otelhooks.core.text import duration, some
from otelhooks.report.index.runs import UNFINISHED
from otelhooks.report.index.snapshot import Snapshot
from otelhooks.report.pages import notes, rows, waterfalls, wording
from otelhooks.report.pages.addresses import Address, NoSuchPage, to, to_item
from otelhooks.report.pages.parts import (
    Facts,
    Lane,
    Note,
    Page,
    Part,
    Section,
    Split,
    Table,
    Text,
    Waterfall,
    figures,
    words,
)
from otelhooks.report.reading import items
from otelhooks.report.reading.items import Item
from otelhooks.report.views import boards, details, jobs, traces
from otelhooks.report.views.operations import Run
from otelhooks.telemetry import names

_MAX_STEPS = 500
_MAX_RUNS = 50


def run(snapshot: Snapshot, address: Address) -> Page:
    found = [i for i in snapshot.with_key(address.get("id")) if i.labels.kind == items.RUN]
    if not found or not (trace := traces.trace(snapshot, found[-1].trace, below=found[-1].span)):
        raise _unknown(snapshot, "run", address)
    item, run = found[-1], Run(found[-1])
    usage = run.spending.usage
    facts = [
        ("Time", wording.time(item.length / 1e9)),
        ("Model calls", wording.number(run.model_calls)),
        ("Tool calls", wording.number(run.totals.tool_calls)),
        ("Denials", wording.number(run.totals.denials)),
        ("Errors", wording.number(run.totals.errors)),
        ("Tokens in", wording.number(usage.input)),
        ("Tokens out", wording.number(usage.output)),
        *([("Cost", wording.cost(run.spending))] if run.spending.cost is not None else []),
    ]
    lead = [
        *(wording.trouble(item.labels) or [wording.outcome("allow")]),
        Text(f"Run {item.key}, started {wording.clock(item.at)}"),
        Text("Its whole trace", to("/trace", id=item.trace)),
        *([Text("The run around it", to("/run", id=item.call))] if item.call else []),
    ]
    top: list[Part] = [Facts(facts)]
    if item.labels.outcome == UNFINISHED:
        text = "It is still running, or its process was killed. Only its finished calls are here."
        top.append(Note([Text(text)], is_warning=True))
    inner = [other for other in trace.runs if other.call == item.key]
    sections = [
        Section("", top),
        Section("Where its time went", [Split(run.times)]),
        Section("What it did", waterfalls.of_trace(trace)),
        Section("Runs inside it", _runs(inner)),
    ]
    return Page(rows.subject(item), "/runs", lead, sections, can_narrow=False)


def trace(snapshot: Snapshot, address: Address) -> Page:
    if (found := traces.trace(snapshot, address.get("id"), address.get("span"))) is None:
        raise _unknown(snapshot, "trace", address)
    name = max(found.rows, key=lambda row: row.item.length).span.name if found.rows else "Trace"
    spans = some(len(found.rows) + found.spans_left_out, "span")
    started = wording.clock(found.start, "milliseconds")
    lead = [
        Text(
            f"Trace {address.get('id')}: {duration(found.length / 1e9)} and {spans}, from {started}"
        )
    ]
    sections = [Section("", waterfalls.of_trace(found)), Section("Runs in it", _runs(found.runs))]
    return Page(name, "/events", lead, sections, can_narrow=False)


def task(snapshot: Snapshot, address: Address) -> Page:
    if not (histories := boards.histories(snapshot, address.get("id"))):
        raise _unknown(snapshot, "task", address)
    sections = [
        Section(_began(history[0]), _history(snapshot, history))
        for history in histories[:_MAX_RUNS]
    ]
    several = f"{len(histories):,} tasks have had this id. The latest comes first."
    lead = [Text(several)] if len(histories) > 1 else []
    return Page(f"Task {address.get('id')}", "/board", lead, sections, can_narrow=False)


def job(snapshot: Snapshot, address: Address) -> Page:
    if not (every := jobs.history(snapshot, address.get("id"))):
        raise _unknown(snapshot, "job", address)
    steps = every[-_MAX_STEPS:]
    verbs = {items.JOB_WAIT: "started, after waiting", items.JOB: "ended, after running"}
    table = Table(
        [words("What"), words("Details"), *figures("When", "Time")],
        [
            [
                [Text(verbs.get(step.labels.kind, "submitted"), to_item(step), "name")],
                wording.trouble(step.labels),
                [Text(wording.clock(step.at, "milliseconds"))],
                [wording.time(step.time / 1e9) if step.time >= 0 else wording.NOTHING],
            ]
            for step in steps
        ],
        sorts=False,
    )
    sections = [Section("", [table, *_earlier(every)])]
    if found := traces.trace(snapshot, steps[-1].trace, steps[-1].span):
        sections.append(Section("Its latest trace", waterfalls.of_trace(found)))
    name = next((step.labels.name for step in steps if step.labels.name), "Job")
    return Page(name, "/jobs", [Text(f"Job {address.get('id')}")], sections, can_narrow=False)


def _began(first: Item) -> str:
    board = "" if first.labels.place == "default" else f" on {first.labels.place}"
    return f"From {wording.clock(first.at)}{board}"


def _history(snapshot: Snapshot, every: list[Item]) -> list[Part]:
    history = every[-_MAX_STEPS:]
    said, start = details.of_events(snapshot, history), history[0].at
    lanes = []
    for number, stay in enumerate(history):
        event = said.get((stay.at, stay.labels.event))
        attributes = event.attributes if event else {}
        assignee = attributes.get(f"{names.DATA}assignee")
        aside = wording.clock(stay.at, "milliseconds") + (
            f", assigned to {assignee}" if assignee else ""
        )
        text = [Text(rows.subject(stay), to_item(stay), "name")]
        seconds, look = max(stay.time, 0) / 1e9, "tool"
        if stay.time == items.UNTIMED and stay.labels.name:
            seconds, look = max(snapshot.end - stay.at, 0) / 1e9, "other"
            text.append(Text("still there", style="quiet"))
        elif stay.time == items.ENDED_UNSEEN and stay.labels.name:
            text.append(Text("left unseen", style="quiet"))
        text.append(Text(aside, style="aside"))
        figure, offset = duration(seconds) if seconds else "-", (stay.at - start) / 1e9
        fields = waterfalls.fields(attributes)
        lanes.append(
            Lane(f"{start}-{number}", 0, text, offset, seconds, look, figure, fields=fields)
        )
    # The scale is that of its moves, however long it has been in its last status since.
    length = 1.1 * lanes[-1].start or lanes[-1].length
    return [Waterfall(lanes, length), *_earlier(every)]


def _earlier(every: list[Item]) -> list[Note]:
    return notes.more(len(every) - _MAX_STEPS, "before these")


def _runs(found: list[Item]) -> list[Part]:
    return [rows.runs(found[:_MAX_RUNS]), *notes.more(len(found) - _MAX_RUNS)] if found else []


def _unknown(snapshot: Snapshot, what: str, address: Address) -> NoSuchPage:
    return NoSuchPage(unknown(snapshot, what, address.get("id")))


def unknown(snapshot: Snapshot, what: str, id: str) -> str:
    at = snapshot.details_from
    dropped = "" if at is None else f"; details before {wording.clock(at)} were dropped"
    return f"no {what} has the id {id!r}{dropped}"
