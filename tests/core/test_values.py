from dataclasses import dataclass
from functools import partial

import pytest
from pydantic import BaseModel

from otelhooks.core import tool_ledger
from otelhooks.core.payloads import Unread
from otelhooks.core.values import MIB, weight

TEXT = "x" * MIB


@dataclass
class Record:
    part: object


class Model(BaseModel):
    text: str


@pytest.mark.parametrize(
    "value",
    [
        TEXT,
        {"a": [(TEXT.encode(),)]},
        Record(Model(text=TEXT)),
        Unread(partial(len, TEXT)),
        memoryview(TEXT.encode()),
    ],
    ids=lambda value: type(value).__name__,
)
def test_data_is_weighed_wherever_it_is(value):
    assert MIB < weight(value) < MIB + 1000


def test_a_cycle_is_weighed_once():
    cycle = [TEXT]
    cycle.append(cycle)
    assert weight(cycle) < 2 * MIB


def test_the_ledger_forgets_the_oldest_calls_past_its_bytes():
    calls = [{"tool_name": "t", "call_id": str(n), "tool_input": {"a": TEXT}} for n in range(100)]
    for call in calls:
        tool_ledger.allow(call, [(call["tool_input"], call["tool_input"])], guards=None)
    known = [tool_ledger.take_allowed(call, None) is not None for call in calls]
    assert known == sorted(known)
    assert 10 < sum(known) < 40
