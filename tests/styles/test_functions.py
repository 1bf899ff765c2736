import pytest

import otelhooks as oh


@pytest.mark.parametrize("option", ["fail_opne", "owner"])
def test_an_unknown_option_is_refused_at_once(registry, option):
    refused = f"unexpected keyword argument '{option}'"
    with pytest.raises(TypeError, match=refused):
        oh.add_hook("a.b", print, **{option: True})
    with pytest.raises(TypeError, match=refused):
        oh.add_hook("a.b", **{option: True})
    with pytest.raises(TypeError, match=refused):
        registry.on("a.b", **{option: True})
    assert not oh.has_hook("a.b")
