"""What the terminal shows at exit when there is no backend."""

import shlex
from collections import Counter
from collections.abc import Iterable

from otelhooks.core.registry import default
from otelhooks.core.text import duration, nearby, some
from otelhooks.report.render.terminal import Terminal
from otelhooks.settings import Settings
from otelhooks.telemetry import names
from otelhooks.telemetry.metrics.totals import Totals, Who
from otelhooks.telemetry.privacy import anonymity, sanitise
from otelhooks.telemetry.slow_calls import explanation
from otelhooks.telemetry.slow_calls.explanation import Details

_MAX_ROWS = 15
_MAX_SHARES = 5


def print_summary(totals: Totals, settings: Settings, notes: Iterable[str]) -> None:
    terminal = Terminal(on_stderr=True, max_rows=_MAX_ROWS)
    with terminal.held_back():  # One write, and so one wait if nobody reads stderr.
        _print(terminal, totals, settings, notes)


def _print(terminal: Terminal, totals: Totals, settings: Settings, notes: Iterable[str]) -> None:
    events: Counter[str] = Counter()
    for labels, point in totals.points.of(names.EVENTS):
        events[labels[names.EVENT]] += int(point.sum)
    outcomes: dict[Who, Counter[str]] = {}
    seconds: dict[Who, float] = {}
    remarks: dict[Who, str] = {}
    ever_slow: set[Who] = {(names.OTHER, ""), *totals.worst}
    for labels, point in totals.points.of(names.HANDLER_DURATION):
        who = (labels[names.SUBSCRIBER], labels.get(names.LOCATION, ""))
        outcomes.setdefault(who, Counter())[labels[names.OUTCOME]] += point.count
        seconds[who] = seconds.get(who, 0) + point.sum
        remarks[who] = "  (dry run)" if names.ENFORCED in labels else ""
        # Even an approver, whose wait is not a slow call.
        if (point.max or 0) >= settings.slow_ms / 1000:
            ever_slow.add(who)

    calls = sum(counts.total() for counts in outcomes.values())
    terminal.line(f"otelhooks: {some(events.total(), 'event')}, {some(calls, 'subscriber call')}")
    terminal.table(["count", "event"], [[f"{n:,}", event] for event, n in events.most_common()])
    terminal.table(
        ["max", "total", f"over {settings.slow_ms:g} ms", "slow subscriber"],
        _slow(totals, outcomes, seconds),
    )
    quick = {who: total for who, total in seconds.items() if who not in ever_slow}
    terminal.table(
        ["of the run", "total", "calls", "each", "quick subscriber that adds up"],
        _largest_shares(quick, outcomes, totals, settings),
    )
    trouble = {w: (c["error"] + c["timeout"], c["deny"] + c["block"]) for w, c in outcomes.items()}
    terminal.table(
        ["errors", "denials", "subscriber"],
        [
            [*(f"{n:,}" for n in counts), _name(who) + remarks[who]]
            for who, counts in trouble.items()
            if any(counts)
        ],
    )
    terminal.table(
        ["count", "dropped"],
        [[f"{n:,}", f"{item}: {reason}"] for (item, reason), n in totals.drops().most_common()],
    )
    terminal.table(
        ["event", "subscriber that never fired"], _unheard({*outcomes, *totals.worst}, settings)
    )
    for note in notes:
        terminal.note(note, "yellow")
    if settings.out and (events or totals.worst):
        terminal.note(f"For the details: otelhooks report {shlex.quote(nearby(settings.out))}")


def _slow(
    totals: Totals, outcomes: dict[Who, Counter[str]], seconds: dict[Who, float]
) -> list[list[str | list[str]]]:
    rows: list[tuple[float, list[str | list[str]]]] = []
    for who, worst in totals.worst.items():
        unreturned, their_seconds = totals.unreturned.get(who, (0, 0.0))
        total = seconds.get(who, 0) + their_seconds
        calls = outcomes.get(who, Counter()).total() + unreturned
        place, cause = totals.places[who].usual() if worst.returned else (worst.place, worst.cause)
        details = totals.places[who].seen[place, cause][2] if worst.returned else worst.details
        doing = [
            "" if worst.returned else "never returned;",
            explanation.doing(cause, details.waited_on),
        ]
        why = " ".join(filter(None, [*doing, place and f"at {nearby(place)}"]))
        share = f"{totals.slow_calls[who]:,} of {calls:,}"
        lines = [_name(who), why, *_said_of(cause, details)]
        rows.append((total, [duration(worst.seconds), duration(total), share, lines]))
    return [row for _, row in sorted(rows, key=lambda ranked: -ranked[0])]


def _said_of(cause: str, details: Details) -> list[str]:
    """A slow call's queries, and advice if we know more than its line shows."""
    is_plain = details.waited_on in ("", names.SLEEP)
    lines = [str(details.queries), "" if is_plain else explanation.advice(cause, details)]
    return list(filter(None, lines))


def _largest_shares(
    seconds: dict[Who, float], outcomes: dict[Who, Counter[str]], totals: Totals, settings: Settings
) -> list[list[str | list[str]]]:
    """Rows for the quick subscribers whose calls add up to at least `slow_ms`."""
    rows: list[list[str | list[str]]] = []
    for who, total in sorted(seconds.items(), key=lambda item: -item[1])[:_MAX_SHARES]:
        if total >= settings.slow_ms / 1000:
            calls, share = outcomes[who].total(), total / max(totals.seconds(), 1e-3)
            percent = f"{share:.0%}" if share >= 0.01 else "<1%"
            queries = totals.queries(who)
            said = filter(None, [str(queries), explanation.advice_for_quick_calls(queries, calls)])
            each = duration(total / calls)
            rows.append([percent, duration(total), f"{calls:,}", each, [_name(who), *said]])
    return rows


def _unheard(heard: set[Who], settings: Settings) -> list[list[str]]:
    if (names.OTHER, "") in heard:  # There were too many series to tell.
        return []
    return [
        [s.event, _name(who)]
        for s in default.table.all()
        if (
            who := (
                sanitise.name(s.subscriber.name),
                anonymity.place(s.subscriber.location(), settings),
            )
        )
        not in heard
        and not (settings.disables(s.subscriber.name) or settings.disables(s.event))
    ]


def _name(who: Who) -> str:
    return f"{who[0]}  {nearby(who[1])}".rstrip()
