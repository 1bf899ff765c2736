"""Agents, models and tools, and each run."""

from dataclasses import dataclass
from functools import cached_property

from otelhooks.report.index.runs import RunTotals, totals_from
from otelhooks.report.index.selection import Selection
from otelhooks.report.index.snapshot import Snapshot
from otelhooks.report.reading import items
from otelhooks.report.reading.items import Item
from otelhooks.report.views.distributions import Spread, spread_of
from otelhooks.report.views.spending import Spending, spending


@dataclass
class OperationSummary:
    """An agent with its runs, or a model or a tool with its calls."""

    name: str
    calls: Selection
    spread: Spread
    spending: Spending

    @property
    def errors(self) -> Selection:
        return self.calls.where(outcome=items.FAILED)

    @property
    def denials(self) -> Selection:
        """The denied calls.

        For an agent, the runs with a denial inside, since most go on after it.
        """
        if self.calls.filters["kind"] == (items.RUN,):
            return self.calls.where(has_denials=True)
        return self.calls.where(outcome=items.DENIED)


@dataclass
class RunSummary:
    """One run, with its totals."""

    item: Item

    @cached_property
    def totals(self) -> RunTotals:
        return totals_from(self.item.data)

    @cached_property
    def spending(self) -> Spending:
        return Spending(self.totals.models)

    @property
    def model_calls(self) -> int:
        return sum(use.calls for use in self.totals.models)

    @property
    def times(self) -> dict[str, float]:
        """The seconds spent in models, tools, hooks and the rest.

        They add up to the run's length.
        """
        totals = self.totals
        times = {"model": totals.model_time, "tools": totals.tool_time, "hooks": totals.hook_time}
        times["other"] = self.item.length - sum(times.values())
        return {part: time / 1e9 for part, time in times.items()}


def agents(snapshot: Snapshot) -> list[OperationSummary]:
    """A row for each agent. Its tokens leave out its sub-agents', so that the rows add up."""
    runs = snapshot.of_kind(items.RUN)
    spenders = snapshot.all().where(kind=(items.MODEL, items.TOKENS)).by("agent")
    found = {name: runs.where(name=name) for name in {*runs.by("name"), *filter(None, spenders)}}
    return _ranked(
        items.RUN, {name: (of, spending(snapshot, agent=name)) for name, of in found.items()}
    )


def models(snapshot: Snapshot) -> list[OperationSummary]:
    found = snapshot.of_kind(items.MODEL).by("name")
    return _ranked(
        items.MODEL, {name: (of, spending(snapshot, name=name)) for name, of in found.items()}
    )


def tools(snapshot: Snapshot) -> list[OperationSummary]:
    found = snapshot.of_kind(items.TOOL).by("name")
    return _ranked(items.TOOL, {name: (of, Spending([])) for name, of in found.items()})


def _ranked(kind: str, found: dict[str, tuple[Selection, Spending]]) -> list[OperationSummary]:
    rows = [
        OperationSummary(name, of, spread_of(of, kind), spent)
        for name, (of, spent) in found.items()
    ]
    return sorted(rows, key=lambda row: (-row.spread.total, row.name))
