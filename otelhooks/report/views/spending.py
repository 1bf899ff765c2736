"""Tokens, and what they cost by the list prices in `genai-prices`, if that is installed."""

import importlib.util
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache

from otelhooks.report.index.runs import ModelUse
from otelhooks.report.index.selection import Selection
from otelhooks.report.index.snapshot import Snapshot
from otelhooks.report.reading import items
from otelhooks.report.reading.items import Usage


@dataclass
class Spending:
    uses: list[ModelUse]

    @cached_property
    def usage(self) -> Usage:
        return Usage.total(use.usage for use in self.uses)

    @property
    def cost(self) -> float | None:
        """In US dollars, of the models that have a price."""
        known = [cost for cost in map(dollars, self._with_tokens()) if cost is not None]
        return sum(known) if known else None

    @property
    def unpriced(self) -> list[str]:
        return sorted({use.model for use in self._with_tokens() if dollars(use) is None})

    def _with_tokens(self) -> list[ModelUse]:
        return [use for use in self.uses if use.usage.input or use.usage.output]


def spending(snapshot: Snapshot, **of: object) -> Spending:
    """What all model calls spent, or only those of one model `name` or one `agent`."""
    calls, counted = (snapshot.of_kind(kind).where(**of) for kind in (items.MODEL, items.TOKENS))
    uses = [
        ModelUse(model, provider, alike.recorded, alike.usage)
        for (model, provider, _), alike in calls.by("name", "place", "prompt_size").items()
        if alike.recorded
    ]
    for model, tokens in counted.by("name").items():
        uses += _unrecorded(model, tokens, calls.where(name=model))
    return Spending(uses)


def _unrecorded(model: str, tokens: Selection, calls: Selection) -> list[ModelUse]:
    """The tokens that only the metric has, since their calls were dropped or not sampled."""
    sent, received = (tokens.where(outcome=way).counted for way in ("input", "output"))
    known = calls.usage
    rest = Usage(max(int(sent.sum) - known.input, 0), max(int(received.sum) - known.output, 0))
    if rest == Usage():
        return []
    with_tokens = calls.matching(lambda labels: labels.outcome == "allow").recorded
    provider = next(iter(tokens.by("place")))
    return [ModelUse(model, provider, max(sent.count - with_tokens, 1), rest)]


@cache
def has_prices() -> bool:
    return importlib.util.find_spec("genai_prices") is not None


def dollars(use: ModelUse) -> float | None:
    """What the calls cost. Prices depend on a request's size, so we price the mean request."""
    each = _price_of_mean(use.model, use.provider, use.usage, use.calls) if has_prices() else None
    return None if each is None else each * use.calls


@lru_cache(maxsize=4096)
def _price_of_mean(model: str, provider: str, usage: Usage, calls: int) -> float | None:
    import genai_prices

    mean = genai_prices.Usage(
        input_tokens=usage.input / calls,
        output_tokens=usage.output / calls,
        cache_read_tokens=usage.cache_read / calls,
        cache_write_tokens=usage.cache_write / calls,
    )
    # A proxy may serve another maker's model, and LiteLLM puts the provider before the name.
    for name, seller in ((model, provider or None), (model.rpartition("/")[2], None)):
        with suppress(LookupError, ValueError):
            return float(genai_prices.calc_price(mean, name, provider_id=seller).total_price)
    return None
