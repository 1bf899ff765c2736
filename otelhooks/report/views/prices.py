"""What tokens cost, by the list prices that `genai-prices` ships with, if that is installed."""

import importlib.util
from contextlib import suppress
from functools import cache, lru_cache

from otelhooks.report.index.runs.totals import ModelUse
from otelhooks.report.reading.items import Usage


@cache
def are_known() -> bool:
    return importlib.util.find_spec("genai_prices") is not None


def dollars(use: ModelUse) -> float | None:
    """The price depends on a request's size, so it is that of the mean request, times the calls."""
    each = _of_mean(use.model, use.provider, use.usage, use.calls) if are_known() else None
    return None if each is None else each * use.calls


@lru_cache(maxsize=4096)
def _of_mean(model: str, provider: str, usage: Usage, calls: int) -> float | None:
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
