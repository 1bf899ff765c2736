from otelhooks.core.recent import Recent


def test_the_keys_that_were_added_first_are_forgotten():
    recent = Recent(2)
    for value, key in enumerate("abac"):
        recent[key] = value
    assert recent == {"b": 1, "c": 3}
