"""The page of one task: where it is, and each stay that led there."""

from otelhooks.core.text import duration
from otelhooks.report.index.snapshot import Snapshot
from otelhooks.report.pages.addresses import Address, NoSuchPage, to_item
from otelhooks.report.pages.parts import Lane, Page, Part, Section, Text, Waterfall
from otelhooks.report.pages.pieces import notes, rows, waterfalls, wording
from otelhooks.report.reading import items
from otelhooks.report.reading.items import Item
from otelhooks.report.views import boards, details
from otelhooks.telemetry import names

_MAX_TASKS = 20
_MAX_STAYS = 200


def page(snapshot: Snapshot, address: Address) -> Page:
    task = address.get("id")
    if not (histories := boards.histories(snapshot, task)):
        raise NoSuchPage(notes.unknown(snapshot, "task", task))
    last = histories[0][-1]
    waiting = boards.of_task(snapshot, last)
    lead = _where(last, waiting)
    if len(histories) > 1:
        lead.append(Text(f"{len(histories):,} tasks have had this id. The latest comes first."))
    sections = [
        Section(_title(history[0]), _history(snapshot, history, waiting))
        for history in histories[:_MAX_TASKS]
    ]
    sections.append(Section("", notes.more(len(histories) - _MAX_TASKS, "before these")))
    return Page(f"Task {task}", "/board", lead, sections, can_narrow=False)


def _where(last: Item, waiting: boards.Waiting | None) -> list[Text]:
    status = wording.status(last.labels.place, last.labels.name)
    if waiting is None:
        return [Text(f"Ended in {status}." if last.labels.name else "Deleted.")]
    stuck = [Text("stuck", style="slow")] * waiting.is_stuck
    return [*stuck, Text(f"In {status} for {duration(waiting.seconds)}.")]


def _title(first: Item) -> str:
    board = "" if first.labels.place == "default" else f" on {first.labels.place}"
    return f"From {wording.clock(first.at)}{board}"


def _history(snapshot: Snapshot, every: list[Item], waiting: boards.Waiting | None) -> list[Part]:
    history = every[-_MAX_STAYS:]
    said, causes = details.of_events(snapshot, history), boards.causes(snapshot, history)
    lanes = []
    for stay, cause in zip(history, causes, strict=True):
        event = said.get((stay.at, stay.labels.event))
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
    return [waterfall, *notes.more(len(every) - _MAX_STAYS, "before these")]


def _asides(stay: Item, attributes: dict[str, str], cause: Item | None) -> list[str]:
    assignee = attributes.get(f"{names.DATA}assignee")
    when = wording.clock(stay.at, "milliseconds")
    found = [f"{when}, assigned to {assignee}" if assignee else when]
    if cause is not None and cause.labels.denied_by:
        found.append(f"after a denial by {cause.labels.denied_by}: {cause.labels.reason}")
    elif cause is not None:
        found.append(f"after {cause.labels.name} failed with {cause.labels.error or 'an error'}")
    return found
