"""A page's address, such as `/calls?kind=tool&name=search&since=10m`."""

from urllib.parse import parse_qs, urlencode

from otelhooks.report.index.selection import Selection, Window
from otelhooks.report.index.store import END_OF_TIME
from otelhooks.report.pages.times import moment
from otelhooks.report.reading import items
from otelhooks.report.reading.items import Item, Labels


class NoSuchPage(Exception):
    """The message says what is wrong with the address."""


class Address:
    """The part of a URL after `#`: a path, with the filters, the search and the window."""

    def __init__(self, text: str) -> None:
        self.path, _, query = text.partition("?")
        self.values = parse_qs(query, keep_blank_values=True)

    def get(self, name: str) -> str:
        return self.values.get(name, [""])[0]

    def with_values(self, **changes: object) -> str:
        """This address with some values changed. It has no window: the browser adds that."""
        kept = {k: tuple(v) for k, v in self.values.items() if k not in ("since", "until")}
        return to(self.path, **{k: v for k, v in (kept | changes).items() if v is not None})

    @property
    def window(self) -> Window:
        since, until = self.get("since"), self.get("until")
        try:
            return Window(moment(since) if since else 0, moment(until) if until else END_OF_TIME)
        except ValueError as error:
            raise NoSuchPage(str(error)) from None

    @property
    def filters(self) -> dict[str, tuple[object, ...]]:
        """The values in the address that filter by a label."""
        flags = {name for name, kind in Labels.__annotations__.items() if kind is bool}
        return {
            name: tuple(value == "True" if name in flags else value for value in values)
            for name, values in self.values.items()
            if name in Labels.__struct_fields__ and name != "kind"
        }

    def finds(self, *texts: str) -> bool:
        """Whether each word of the search is in one of these texts."""
        whole = " ".join(texts).casefold()
        return all(word in whole for word in self.get("q").casefold().split())


def to(path: str, **values: object) -> str:
    """The address with this path and these values."""
    query = urlencode(dict(sorted(values.items())), doseq=True)
    return f"{path}?{query}" if query else path


def to_calls(calls: Selection, **values: object) -> str:
    """The address of the page that lists these calls."""
    return to("/calls", **calls.filters, **values)


def to_item(item: Item) -> str | None:
    """The address of a run's own page, or of any other item's place in its trace."""
    if item.labels.kind == items.RUN:
        return to("/run", id=item.key)
    return to("/trace", id=item.trace, span=item.span) if item.trace else None
