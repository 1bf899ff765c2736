"""The tables that the pages and `otelhooks report` share. A count links to the calls behind it."""

from otelhooks.core.text import nearby
from otelhooks.report.pages.addresses import to, to_calls
from otelhooks.report.pages.parts import (
    Cell,
    DataTable,
    Distribution,
    TableColumn,
    Text,
    figure_columns,
    text_column,
)
from otelhooks.report.pages.pieces import wording
from otelhooks.report.pages.pieces.wording import count_of, number, percentiles, total
from otelhooks.report.reading import items
from otelhooks.report.views import boards
from otelhooks.report.views.denials import DenialSummary
from otelhooks.report.views.jobs import JobSummary
from otelhooks.report.views.operations import OperationSummary
from otelhooks.report.views.recording import Program
from otelhooks.report.views.spending import has_prices
from otelhooks.report.views.subscribers import SubscriberSummary

_MAX_TOOLS = 20


def subscribers(rows: list[SubscriberSummary]) -> DataTable:
    columns = figure_columns("Total", "Calls", "p50", "p95", "Max", "Errors", "Denials")
    return DataTable(
        [text_column("Subscriber"), *columns, TableColumn("Spread", "picture")],
        [
            [
                [
                    Text(row.name, to_calls(row.calls), "name"),
                    *[Text("hung", style="failed")] * bool(row.hung),
                    *[Text("ignored", style="quiet")] * row.is_ignored,
                    Text(nearby(row.location), style="place"),
                ],
                [total(row.spread)],
                [number(row.spread.count, to_calls(row.calls))],
                *percentiles(row.spread, row.calls),
                [count_of(row.errors)],
                [number(row.denials, to("/calls", kind=items.DENIAL, denied_by=row.name))],
                [Distribution(row.spread.buckets)],
            ]
            for row in rows
        ],
    )


def denials(rows: list[DenialSummary]) -> DataTable:
    return DataTable(
        [text_column("By"), TableColumn("Denials")],
        [[denial(row), [number(row.count, _to_denials(row))]] for row in rows],
    )


def denial(row: DenialSummary) -> list[Text]:
    more = [f"and {len(row.tools) - _MAX_TOOLS:,} more"] if len(row.tools) > _MAX_TOOLS else []
    tools = f" ({', '.join([*row.tools[:_MAX_TOOLS], *more])})" if row.tools else ""
    reason = f": {row.reason}" if row.reason else ""
    remarks = ["" if row.enforced else "[not enforced]", "" if row.calls else "[no details]"]
    return [
        Text(row.by, _to_denials(row), "name"),
        Text(" ".join(filter(None, [f"on {row.event}{tools}{reason}", *remarks]))),
    ]


def _to_denials(row: DenialSummary) -> str | None:
    return to_calls(row.calls) if row.calls else None


def operations(kind: str, rows: list[OperationSummary]) -> DataTable:
    """A table of agents, models or tools."""
    subject = {items.RUN: "Agent", items.MODEL: "Model", items.TOOL: "Tool"}[kind]
    titles = [
        "Total",
        "Runs" if kind == items.RUN else "Calls",
        "p50",
        "p95",
        "Max",
        "Errors",
        "With denials" if kind == items.RUN else "Denials",
    ]
    if kind != items.TOOL:
        titles += ["Tokens in", "Tokens out", *["Cost"] * has_prices()]
    return DataTable(
        [text_column(subject), *figure_columns(*titles)], [_operation(kind, row) for row in rows]
    )


def _operation(kind: str, row: OperationSummary) -> list[Cell]:
    cells: list[Cell] = [
        [Text(row.name or "(unnamed)", to_calls(row.calls), "name")],
        [total(row.spread)],
        [count_of(row.calls)],
        *percentiles(row.spread, row.calls),
        [count_of(row.errors)],
        [count_of(row.denials)],
    ]
    if kind != items.TOOL:
        whose = {"agent" if kind == items.RUN else "name": row.name}
        link = to("/calls", kind=items.MODEL, order="most tokens", **whose)
        usage = row.spending.usage
        cells += [[number(usage.input, link)], [number(usage.output, link)]]
        cells += [[wording.cost(row.spending)]] if has_prices() else []
    return cells


def statuses(rows: list[boards.StatusSummary]) -> DataTable:
    return DataTable(
        [
            text_column("Board status"),
            *figure_columns("Total", "Stays", "p50", "p95", "Max", "Now there"),
        ],
        [
            [
                [Text(wording.status(row.board, row.name), to_calls(row.arrivals), "name")],
                [total(row.spread)],
                [number(row.spread.count, to_calls(row.arrivals, order="longest"))],
                *percentiles(row.spread, row.arrivals),
                [number(row.now_there, to_calls(row.ever, order="still there"))],
            ]
            for row in rows
        ],
    )


def waiting(rows: list[boards.WaitingTask]) -> DataTable:
    return DataTable(
        [text_column("Task"), text_column("Status"), *figure_columns("There for", "p95 there")],
        [
            [
                [Text(row.arrival.key, to("/task", id=row.arrival.key), "name")],
                [
                    Text(f"in {wording.status(row.status.board, row.status.name)}"),
                    *[Text("stuck", style="slow")] * row.is_stuck,
                ],
                [wording.time(row.seconds)],
                percentiles(row.status.spread, row.status.arrivals)[1],
            ]
            for row in rows
        ],
        sorts=False,
    )


def jobs(rows: list[JobSummary]) -> DataTable:
    return DataTable(
        [
            text_column("Job"),
            text_column("Attempts"),
            *figure_columns("Wait p50", "Wait max", "Run p50", "Run max"),
        ],
        [
            [
                [Text(row.name, to_calls(row.attempts), "name")],
                _endings(row),
                *percentiles(row.wait, row.starts)[::2],
                *percentiles(row.run, row.attempts)[::2],
            ]
            for row in rows
        ],
    )


def _endings(job: JobSummary) -> list[Text]:
    found = [
        Text(f"{calls.count:,} {ending}", to_calls(calls), wording.outcome(ending).style)
        for ending, calls in sorted(job.endings.items())
    ]
    return found + [Text(f"{job.not_ended:,} not ended", style="slow")] * bool(job.not_ended)


def drops(rows: list[tuple[str, str, int]]) -> DataTable:
    cells: list[list[Cell]] = [[[Text(f"{i}: {reason}")], [number(n)]] for i, reason, n in rows]
    return DataTable([text_column("Dropped"), TableColumn("Count")], cells)


def programs(rows: list[Program]) -> DataTable:
    """A table of programs, newest first. Each links to its own stretch of time."""
    return DataTable(
        [text_column("Program"), *figure_columns("Started", "Lasted", "Processes")],
        [
            [
                [Text(row.name or "(unnamed)", _during(row), "name")],
                [Text(wording.clock(row.start), value=row.start)],
                [wording.time((row.end - row.start) / 1e9)],
                [number(len(row.processes))],
            ]
            for row in reversed(rows)
        ],
    )


def _during(program: Program) -> str:
    since, until = (
        wording.clock(at, "milliseconds").replace(" ", "T")
        for at in (program.start, program.end + 10**6)
    )
    return to("/", since=since, until=until)
