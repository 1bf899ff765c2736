"""The pages that are opened by an id: one run, trace, job or task."""

from otelhooks.core.text import duration, some
from otelhooks.report.index.snapshot import Snapshot
from otelhooks.report.pages.addresses import Address, NoSuchPage, to, to_item
from otelhooks.report.pages.parts import (
    DataTable,
    Facts,
    Lane,
    Note,
    Page,
    Part,
    Section,
    Text,
    TimeSplit,
    Waterfall,
    figure_columns,
    text_column,
)
from otelhooks.report.pages.pieces import notes, rows, waterfalls, wording
from otelhooks.report.reading import items
from otelhooks.report.reading.items import Item
from otelhooks.report.views import boards, details, jobs, traces
from otelhooks.report.views.operations import RunSummary
from otelhooks.telemetry import names

_MAX_STEPS = 500
_MAX_RUNS = 50
_MAX_TASKS = 20
_MAX_STAYS = 200


def run(snapshot: Snapshot, address: Address) -> Page:
    found = [i for i in snapshot.with_key(address.get("id")) if i.labels.kind == items.RUN]
    if not found or not (trace := traces.trace(snapshot, found[-1].trace, below=found[-1].span)):
        raise NoSuchPage(notes.unknown_id(snapshot, "run", address.get("id")))
    item, run = found[-1], RunSummary(found[-1])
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
        *wording.run_outcome(item.labels),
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
        Section("Where its time went", [TimeSplit(run.times)]),
        Section("What it did", waterfalls.of_trace(trace)),
        Section("Runs inside it", _runs(inner)),
    ]
    return Page(rows.subject(item), "/runs", lead, sections, can_narrow=False)


def trace(snapshot: Snapshot, address: Address) -> Page:
    if (found := traces.trace(snapshot, address.get("id"), address.get("span"))) is None:
        raise NoSuchPage(notes.unknown_id(snapshot, "trace", address.get("id")))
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
        raise NoSuchPage(notes.unknown_id(snapshot, "job", address.get("id")))
    steps = every[-_MAX_STEPS:]
    verbs = {items.JOB_WAIT: "started, after waiting", items.JOB: "ended, after running"}
    table = DataTable(
        [text_column("What"), text_column("Details"), *figure_columns("When", "Duration")],
        [
            [
                [Text(verbs.get(step.labels.kind, "submitted"), to_item(step), "name")],
                wording.problems(step.labels),
                [Text(wording.clock(step.at, "milliseconds"))],
                [rows.time_of(step)],
            ]
            for step in steps
        ],
        sorts=False,
    )
    sections = [Section("", [table, *notes.left_out(len(every) - _MAX_STEPS, "before these")])]
    if found := traces.trace(snapshot, steps[-1].trace, steps[-1].span):
        sections.append(Section("Its latest trace", waterfalls.of_trace(found)))
    name = next((step.labels.name for step in steps if step.labels.name), "Job")
    return Page(name, "/jobs", [Text(f"Job {address.get('id')}")], sections, can_narrow=False)


def _runs(found: list[Item]) -> list[Part]:
    return [rows.runs(found[:_MAX_RUNS]), *notes.left_out(len(found) - _MAX_RUNS)] if found else []


def task(snapshot: Snapshot, address: Address) -> Page:
    task_id = address.get("id")
    if not (histories := boards.histories(snapshot, task_id)):
        raise NoSuchPage(notes.unknown_id(snapshot, "task", task_id))
    last = histories[0][-1]
    waiting = boards.of_task(snapshot, last)
    lead = _where(last, waiting)
    if len(histories) > 1:
        lead.append(Text(f"{len(histories):,} tasks have had this id. The latest comes first."))
    sections = [
        Section(_title(history[0]), _history(snapshot, history, waiting))
        for history in histories[:_MAX_TASKS]
    ]
    sections.append(Section("", notes.left_out(len(histories) - _MAX_TASKS, "before these")))
    return Page(f"Task {task_id}", "/board", lead, sections, can_narrow=False)


def _where(last: Item, waiting: boards.WaitingTask | None) -> list[Text]:
    status = wording.status(last.labels.place, last.labels.name)
    if waiting is None:
        return [Text(f"Ended in {status}." if last.labels.name else "Deleted.")]
    stuck = [Text("stuck", style="slow")] * waiting.is_stuck
    return [*stuck, Text(f"In {status} for {duration(waiting.seconds)}.")]


def _title(first: Item) -> str:
    board = "" if first.labels.place == "default" else f" on {first.labels.place}"
    return f"From {wording.clock(first.at)}{board}"


def _history(
    snapshot: Snapshot, every: list[Item], waiting: boards.WaitingTask | None
) -> list[Part]:
    history = every[-_MAX_STAYS:]
    described, causes = details.of_events(snapshot, history), boards.causes(snapshot, history)
    lanes = []
    for stay, cause in zip(history, causes, strict=True):
        event = described.get((stay.at, stay.labels.event))
        attributes = event.attributes if event else {}
        text = [Text(rows.subject(stay), to_item(stay), "name")]
        seconds, look = max(stay.time, 0) / 1e9, "tool"
        if waiting and waiting.arrival == stay:
            seconds, look = waiting.seconds, "slow" if waiting.is_stuck else "other"
            text.append(Text("still there", style="quiet"))
        elif stay.time == items.ENDED_UNSEEN and stay is not every[-1]:
            text.append(Text("left unseen", style="quiet"))
        text += [Text(aside, style="aside") for aside in _asides(stay, attributes, cause)]
        offset, figure = (stay.at - history[0].at) / 1e9, duration(seconds) if seconds else "-"
        fields = waterfalls.fields(attributes)
        lanes.append(Lane(str(stay.at), 0, text, offset, seconds, look, figure, fields=fields))
    waterfall = Waterfall(lanes, lanes[-1].start + lanes[-1].length)
    return [waterfall, *notes.left_out(len(every) - _MAX_STAYS, "before these")]


def _asides(stay: Item, attributes: dict[str, str], cause: Item | None) -> list[str]:
    assignee = attributes.get(f"{names.DATA}assignee")
    when = wording.clock(stay.at, "milliseconds")
    found = [f"{when}, assigned to {assignee}" if assignee else when]
    if cause is not None and cause.labels.denied_by:
        found.append(f"after a denial by {cause.labels.denied_by}: {cause.labels.reason}")
    elif cause is not None:
        found.append(f"after {cause.labels.name} failed with {cause.labels.error or 'an error'}")
    return found
