"""The report as text."""

from otelhooks.core.text import duration, nearby, some
from otelhooks.report.reader import Json
from otelhooks.report.render.tables import Terminal
from otelhooks.telemetry import names

_MAX_FINDINGS = 5
_MAX_FRAMES = 8


def print_report(report: Json, max_rows: int) -> None:
    terminal, subscribers = Terminal(max_rows=max_rows), report["subscribers"]
    calls = some(sum(row["calls"] for row in subscribers), "call")
    events, who = (
        some(sum(report["events"].values()), "event"),
        some(len(subscribers), "subscriber"),
    )
    terminal.line(f"{events} and {calls} of {who}, in {duration(report['seconds'])}", "bold")

    terminal.table(
        ["total", "calls", "p50", "p95", "max", "errors", "denials", "subscriber"],
        [
            [
                *(duration(row["total"]), f"{row['calls']:,}", *_spread(row)),
                *(f"{row[key]:,}" for key in ("errors", "denials")),
                f"{row['name']}  {nearby(row['location'] or '')}",
            ]
            for row in subscribers
        ],
    )
    if any(row["estimated"] for row in subscribers[:max_rows]):
        terminal.note("~ is estimated from a histogram. The other figures are exact.", "dim")
    for row in [row for row in subscribers if row["slow"] or row["cause"]][:_MAX_FINDINGS]:
        _finding(terminal, row)

    terminal.table(["denials", "by"], [[f"{d['count']:,}", _denial(d)] for d in report["denials"]])
    terminal.table(
        ["total", "stays", "p50", "p95", "max", "now there", "board status"],
        [
            [
                *(duration(row["total"]) if row["count"] else "-", f"{row['count']:,}"),
                *(*_spread(row), f"{row['now_there']:,}"),
                row["status"] if row["board"] == "default" else f"{row['board']}: {row['status']}",
            ]
            for row in report["statuses"]
        ],
    )
    terminal.table(
        ["wait p50", "wait max", "run p50", "run max", "job"],
        [[*_spread(j["wait"])[::2], *_spread(j["run"])[::2], _job(j)] for j in report["jobs"]],
    )
    terminal.table(
        ["count", "dropped"],
        [[f"{d['count']:,}", f"{d['item']}: {d['reason']}"] for d in report["drops"]],
    )
    if skipped := report["skipped_lines"]:
        terminal.note(f"Skipped {some(skipped, 'torn or unreadable line')}.", "yellow")


def headline(row: Json) -> str:
    """What happened to a subscriber, to follow its name."""
    if row["cause"] == names.QUEUED:
        wait = duration(row["max_queue_wait"])
        return f"sat in the queue for up to {wait}, behind {row['queued_behind']}"
    doing = (row["cause"] or "and could not be sampled").replace("_", " the ")
    doing += f" at {nearby(row['slow_at'])}" if row["slow_at"] else ""
    if row["never_returned"]:
        return f"had not returned after {duration(row['max'])}, {doing}"
    took = "was interrupted after" if row["interrupted"] else "took up to"
    return f"{took} {duration(row['max'])}, {doing}"


def _finding(terminal: Terminal, row: Json) -> None:
    terminal.note(f"{row['name']} {headline(row)}", "bold")
    stack, half = row["stack"], _MAX_FRAMES // 2
    for frame in stack if len(stack) <= _MAX_FRAMES else [*stack[:half], None, *stack[-half:]]:
        text = frame and f"{nearby(frame['file'])}:{frame['line']} in {frame['function']}"
        terminal.line(f"      {text or '...'}", "dim")
    if row["advice"]:
        terminal.line(f"    {row['advice']}")


def _spread(row: Json) -> list[str]:
    if not row["buckets"]:
        return ["-", "-", duration(row["max"]) if row["max"] else "-"]
    mark = "~" if row["estimated"] else ""
    return [mark + duration(row["p50"]), mark + duration(row["p95"]), duration(row["max"])]


def _denial(row: Json) -> str:
    tools = f" ({', '.join(row['tools'])})" if row["tools"] else ""
    reason = f": {row['reason']}" if row["reason"] else ""
    return f"{row['by']} on {row['event']}{tools}{reason}{'' if row['enforced'] else ' [ignored]'}"


def _job(row: Json) -> str:
    endings = ", ".join(f"{count:,} {status}" for status, count in row["endings"].items())
    return f"{row['name']}  {endings}"
