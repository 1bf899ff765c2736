"""The page of one run, trace or job."""

from otelhooks.core.text import duration, some
from otelhooks.report.index.snapshot import Snapshot
from otelhooks.report.pages.addresses import Address, NoSuchPage, to, to_item
from otelhooks.report.pages.parts import (
    Facts,
    Note,
    Page,
    Part,
    Section,
    Split,
    Table,
    Text,
    figures,
    words,
)
from otelhooks.report.pages.pieces import notes, rows, waterfalls, wording
from otelhooks.report.reading import items
from otelhooks.report.reading.items import Item
from otelhooks.report.views import jobs, traces
from otelhooks.report.views.operations import Run

_MAX_STEPS = 500
_MAX_RUNS = 50


def run(snapshot: Snapshot, address: Address) -> Page:
    found = [i for i in snapshot.with_key(address.get("id")) if i.labels.kind == items.RUN]
    if not found or not (trace := traces.trace(snapshot, found[-1].trace, below=found[-1].span)):
        raise NoSuchPage(notes.unknown(snapshot, "run", address.get("id")))
    item, run = found[-1], Run(found[-1])
    usage = run.spending.usage
    facts = [
        ("Duration", wording.time(item.length / 1e9)),
        ("Model calls", wording.number(run.model_calls)),
        ("Tool calls", wording.number(run.totals.tool_calls)),
        ("Denials", wording.number(run.totals.denials)),
        ("Errors", wording.number(run.totals.errors)),
        ("Tokens in", wording.number(usage.input)),
        ("Tokens out", wording.number(usage.output)),
        *([("Cost", wording.cost(run.spending))] if run.spending.cost is not None else []),
    ]
    lead = [
        *wording.ending(item.labels),
        Text(f"Run {item.key}, started {wording.clock(item.at)}"),
        Text("Its whole trace", to("/trace", id=item.trace)),
        *([Text("The run around it", to("/run", id=item.call))] if item.call else []),
    ]
    top: list[Part] = [Facts(facts)]
    if item.labels.outcome == items.UNFINISHED:
        text = "It is still running, or its process was killed. Only its finished calls are here."
        top.append(Note([Text(text)], is_warning=True))
    if snapshot.details_from and item.at < snapshot.details_from:
        text = "It began in the part of the recording that was dropped, so calls may be missing."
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
        raise NoSuchPage(notes.unknown(snapshot, "trace", address.get("id")))
    name = max(found.rows, key=lambda row: row.item.length).span.name if found.rows else "Trace"
    spans = some(len(found.rows) + found.spans_left_out, "span")
    started = wording.clock(found.start, "milliseconds")
    lead = [
        Text(
            f"Trace {address.get('id')}: {duration(found.length / 1e9)} and {spans}, from {started}"
        )
    ]
    sections = [Section("", waterfalls.of_trace(found)), Section("Runs in it", _runs(found.runs))]
    return Page(name, "", lead, sections, can_narrow=False)


def job(snapshot: Snapshot, address: Address) -> Page:
    if not (every := jobs.history(snapshot, address.get("id"))):
        raise NoSuchPage(notes.unknown(snapshot, "job", address.get("id")))
    steps = every[-_MAX_STEPS:]
    verbs = {items.JOB_WAIT: "started, after waiting", items.JOB: "ended, after running"}
    table = Table(
        [words("What"), words("Details"), *figures("When", "Duration")],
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
    sections = [Section("", [table, *notes.more(len(every) - _MAX_STEPS, "before these")])]
    if found := traces.trace(snapshot, steps[-1].trace, steps[-1].span):
        sections.append(Section("Its latest trace", waterfalls.of_trace(found)))
    name = next((step.labels.name for step in steps if step.labels.name), "Job")
    return Page(name, "/jobs", [Text(f"Job {address.get('id')}")], sections, can_narrow=False)


def _runs(found: list[Item]) -> list[Part]:
    return [rows.runs(found[:_MAX_RUNS]), *notes.more(len(found) - _MAX_RUNS)] if found else []
