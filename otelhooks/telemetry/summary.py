"""What the terminal shows at exit when there is no backend."""

import os
from collections.abc import Iterable

from rich.console import Console
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from otelhooks.core.registry import default
from otelhooks.core.subscriptions import Subscriber
from otelhooks.core.text import printable
from otelhooks.settings import Settings
from otelhooks.telemetry.tally import Tally

_MAX_ROWS = 15


def print_summary(tally: Tally, settings: Settings, notes: Iterable[str]) -> None:
    console = Console(stderr=True, highlight=False)
    if not console.is_terminal:
        console.width = 500  # A log file or a pipe should get whole lines.
    calls = sum(c.count for c in tally.calls.values())
    head = f"{_some(tally.events.total(), 'event')}, {_some(calls, 'subscriber call')}"
    console.print(Text.assemble(("otelhooks: ", "bold"), head))

    _table(console, ["count", "event"], [[f"{n:,}", e] for e, n in tally.events.most_common()])
    ranked = sorted(tally.calls.items(), key=lambda item: -item[1].seconds)
    _table(
        console,
        ["max", "total", f"over {settings.slow_ms:g} ms", "slow subscriber"],
        [
            [_time(c.longest), _time(c.seconds), f"{c.slow:,} of {c.count:,}", _who(subscriber)]
            for subscriber, c in ranked
            if c.slow
        ],
    )
    _table(
        console,
        ["errors", "denials", "subscriber"],
        [[f"{c.errors:,}", f"{c.denials:,}", _who(s)] for s, c in ranked if c.errors or c.denials],
    )
    _table(
        console,
        ["count", "dropped"],
        [[f"{n:,}", f"{item}: {reason}"] for (item, reason), n in tally.drops.most_common()],
    )
    _table(
        console,
        ["event", "subscriber that never fired"],
        [
            [s.event, _who(s.subscriber)]
            for s in list(default._subscriptions.values())
            if s.subscriber not in tally.calls
            and not (settings.disables(s.subscriber.name) or settings.disables(s.event))
        ],
    )
    for note in notes:
        console.print(Text(f"\n  {printable(note)}", style="yellow"))


def _table(console: Console, headers: list[str], rows: list[list[str]]) -> None:
    if not rows:
        return
    numbers = [Column(header, justify="right", no_wrap=True) for header in headers[:-1]]
    table = Table(*numbers, Column(headers[-1], overflow="fold"), box=None, header_style="dim")
    for row in rows[:_MAX_ROWS]:
        table.add_row(*(Text(printable(cell)) for cell in row))
    if len(rows) > _MAX_ROWS:
        table.add_row(*[""] * len(numbers), f"and {len(rows) - _MAX_ROWS} more")
    with console.capture() as captured:
        console.print(Padding(table, (1, 0, 0, 1), expand=False))
    console.file.write("".join(f"{line.rstrip()}\n" for line in captured.get().splitlines()))


def _who(subscriber: Subscriber) -> str:
    if subscriber.file is None:
        return subscriber.name
    return (
        f"{subscriber.name}  {subscriber.file.removeprefix(os.getcwd() + os.sep)}:{subscriber.line}"
    )


def _time(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.1f} s"


def _some(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
