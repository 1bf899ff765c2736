from itertools import permutations
from types import SimpleNamespace

import pytest

from otelhooks.core.replacing import replace_attribute


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_the_original_comes_back_in_whatever_order_replacements_are_undone(order):
    owner = SimpleNamespace(send=print)
    undos = [replace_attribute(owner, "send", object()) for _ in order]
    for at in order:
        undos[at]()
    assert owner.send is print


def test_what_someone_else_has_put_on_top_stays():
    owner = SimpleNamespace(send=print)
    undo = replace_attribute(owner, "send", object())
    owner.send = repr
    undo()
    assert owner.send is repr
