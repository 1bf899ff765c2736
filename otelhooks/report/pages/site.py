"""Finds the page for an address."""

from otelhooks.report.index.selection import Window
from otelhooks.report.index.snapshot import Snapshot
from otelhooks.report.pages import by_id, calls, tabs
from otelhooks.report.pages.addresses import Address, NoSuchPage, to
from otelhooks.report.pages.parts import DataTable, Note, Page, Section, Text, text_column
from otelhooks.report.pages.pieces import notes
from otelhooks.report.views import ids

TABS = {
    "/": ("Overview", tabs.overview),
    "/subscribers": ("Subscribers", tabs.of_subscribers),
    "/runs": ("Runs", tabs.of_runs),
    "/tools": ("Tools and models", tabs.of_tools),
    "/denials": ("Denials", tabs.of_denials),
    "/board": ("Board", tabs.of_board),
    "/jobs": ("Jobs", tabs.of_jobs),
    "/events": ("Events", tabs.of_events),
}
_PAGES = {
    **{path: page for path, (_, page) in TABS.items()},
    "/calls": calls.page,
    "/run": by_id.run,
    "/trace": by_id.trace,
    "/task": by_id.task,
    "/job": by_id.job,
}


def page_at(snapshot: Snapshot, text: str) -> Page:
    """The page at this address. A wrong address gets a page that says what is wrong."""
    address = Address(text)
    try:
        if address.path not in _PAGES:
            raise NoSuchPage(f"there is no page at {address.path!r}")
        if address.window != Window():
            snapshot = snapshot.during(address.window)
        page = _PAGES[address.path](snapshot, address)
    except NoSuchPage as error:
        message = str(error)
        note = Note([Text(f"{message[0].upper()}{message[1:]}.")], is_warning=True)
        return Page("Not found", "", [], [Section("", [note])])
    top = notes.of_recording(snapshot) if page.can_narrow else []
    page.sections[:0] = [Section("", top), _with_this_id(snapshot, address.get("q").strip())]
    return page


def _with_this_id(snapshot: Snapshot, search: str) -> Section:
    """The runs, traces, tasks and jobs whose id is the search. Every page shows them."""
    text = search.removeprefix("task ").removeprefix("job ").removeprefix("run ")
    found = ids.find(snapshot, text, 10) if text else []
    links = [Text(f"{what} {id}", to(f"/{what}", id=id), "name") for what, id in found]
    table = DataTable([text_column("By id")], [[[link]] for link in links], sorts=False)
    return Section("", [table] if found else [])
