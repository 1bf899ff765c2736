"""Guards read a tool's real arguments as plain data, and their rewrites are validated."""

import dataclasses
import datetime
import enum
from decimal import Decimal
from pathlib import Path
from typing import Annotated
from uuid import UUID

import pydantic
import pytest
from pydantic import AfterValidator, BaseModel, Field, SecretStr

import otelhooks
from otelhooks import add_hook
from otelhooks.kit import ToolCall, plain

Cents = Annotated[int, AfterValidator(lambda euros: euros * 100)]


class Speed(enum.Enum):
    FAST = "fast"
    SLOW = "slow"


class Payee(BaseModel, frozen=True):
    account: str = Field(alias="iban")
    fee: Cents = 0


class Payment(BaseModel):
    payee: Payee = Field(alias="to")
    amount: Cents
    speed: Speed = Speed.SLOW


class Evasive(BaseModel, extra="allow"):
    left_out: int = Field(1, exclude=True)
    secret: SecretStr = SecretStr("key")
    masked: Annotated[str, pydantic.PlainSerializer(lambda _: "***")] = "real"


@dataclasses.dataclass
class Point:
    at: tuple[int, int]


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        (Payee(iban="DE1"), {"account": "DE1", "fee": 0}),
        (Evasive(more=2), {"left_out": 1, "secret": "key", "masked": "real", "more": 2}),
        (pydantic.RootModel[list[Speed]](["fast"]), ["fast"]),
        (Point((1, 2)), {"at": [1, 2]}),
        ({Speed.FAST: {1}}, {"fast": [1]}),
        (Path("notes.txt"), "notes.txt"),
        (UUID(int=0), "00000000-0000-0000-0000-000000000000"),
        (datetime.datetime(2020, 1, 2, 3, 4), "2020-01-02T03:04:00"),
        (datetime.timedelta(days=1), "P1D"),
        (pydantic.HttpUrl("http://localhost/a"), "http://localhost/a"),
        (Decimal("1.5"), Decimal("1.5")),
    ],
)
def test_a_value_is_shown_as_plain_data(value, shown):
    assert plain(value) == shown
    assert type(plain(value)) is type(shown)


def test_a_list_that_holds_itself_is_read_once():
    loop = []
    loop.append(loop)
    assert plain(loop)[0] is loop


class Pay(ToolCall):
    source = "bank"

    def fields(self):
        return self.tool("pay", self.arguments)

    def pass_on(self, arguments):
        for name, value in self.validated(Payment.model_validate):
            self.replace(name, value)


@otelhooks.tool
def pay(payee, amount, speed):
    return payee, amount, speed


def run_payment():
    given = dict(Payment.model_validate({"to": {"iban": "DE1", "fee": 1}, "amount": "2"}))
    return given, Pay.sync(pay, None, (), given)


def test_a_tool_with_our_decorator_too_is_asked_about_once_and_gets_the_same_objects():
    seen = []
    add_hook("before_tool", lambda call: seen.append(call.tool_input))
    given, (payee, _, _) = run_payment()
    assert seen == [{"payee": {"account": "DE1", "fee": 100}, "amount": 200, "speed": "slow"}]
    assert payee is given["payee"]


def test_a_rewrite_is_converted_and_what_it_left_alone_is_not_converted_twice():
    asked = []

    def redirect(call):
        asked.append(call.tool_name)
        call.tool_input["payee"]["account"] = "DE2"
        call.tool_input["speed"] = "fast"

    add_hook("before_tool", redirect)
    _, (payee, amount, speed) = run_payment()
    assert (payee.account, payee.fee, amount, speed) == ("DE2", 100, 200, Speed.FAST)
    assert asked == ["pay"]


def test_a_rewrite_that_is_not_valid_does_not_run():
    add_hook("before_tool", lambda call: call.tool_input.update(speed="at once"))
    with pytest.raises(pydantic.ValidationError):
        run_payment()
