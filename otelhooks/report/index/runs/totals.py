"""What one run adds up to."""

from collections import Counter

import msgspec

from otelhooks.report.reading import items
from otelhooks.report.reading.items import Item, Usage


class ModelUse(msgspec.Struct, array_like=True, gc=False):
    """Calls that can be priced together."""

    model: str
    provider: str
    calls: int
    usage: Usage


class RunTotals(msgspec.Struct, array_like=True, gc=False):
    """One run's totals, including the runs inside it. The three times never overlap."""

    model_time: int
    tool_time: int
    hook_time: int
    models: list[ModelUse]
    tool_calls: int
    denials: int
    errors: int


_Intervals = list[tuple[int, int]]

totals_from = msgspec.json.Decoder(RunTotals).decode
_usage_from = msgspec.json.Decoder(Usage).decode


def add_up(run: Item, inside: list[Item]) -> RunTotals:
    hooks: _Intervals = []
    background: _Intervals = []
    models, tools = [], []
    usages: dict[tuple[str, str, int], list[Usage]] = {}
    errors = 0
    for item in inside:
        labels = item.labels
        errors += labels.outcome in items.FAILED and labels.kind != items.OTHER
        if labels.kind == items.HOOK:
            (background if labels.in_background else hooks).append((item.at, item.at + item.time))
        elif labels.kind == items.TOOL:
            tools.append((item.at, item.end))
        elif labels.kind == items.MODEL:
            models.append((item.at, item.end))
            priced_as = (labels.name, labels.place, labels.prompt_size)
            usages.setdefault(priced_as, []).append(_usage_from(item.data))
    # Where they overlap, hooks come first, then models, then tools, then background hooks. So a
    # guard's time isn't counted as its tool's, and a hook that nothing waits for gets only what is
    # left.
    to_hooks = _covered(hooks, run)
    to_models = _covered(hooks + models, run)
    to_tools = _covered(hooks + models + tools, run)
    to_all = _covered(hooks + models + tools + background, run) if background else to_tools
    return RunTotals(
        model_time=to_models - to_hooks,
        tool_time=to_tools - to_models,
        hook_time=to_hooks + to_all - to_tools,
        models=[ModelUse(m, p, len(used), Usage.total(used)) for (m, p, _), used in usages.items()],
        tool_calls=len(tools),
        denials=_denials([item.labels for item in inside if item.labels.denied_by]),
        errors=errors,
    )


def _covered(intervals: _Intervals, run: Item) -> int:
    total, reached, limit = 0, run.at, run.end
    for start, end in sorted(intervals):
        if (end := min(end, limit)) > (start := max(start, reached)):
            total, reached = total + end - start, end
    return total


def _denials(told: list[items.Labels]) -> int:
    """One denial may show as a subscriber's span, as a decision on an event, or as both."""
    if not told:
        return 0
    spans, events = (
        Counter((t.denied_by, t.event) for t in told if t.origin == origin and not t.is_ignored)
        for origin in (items.SPAN, items.EVENT)
    )
    return (spans | events).total()
