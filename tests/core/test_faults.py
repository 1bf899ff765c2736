"""Our warnings are seen, and what they quote is only text."""

import otelhooks
from otelhooks.core import faults

IGNORED_DENIAL = """
    otelhooks.add_hook("before_tool", lambda _: False)
    otelhooks.fire_hook("before_tool")
"""


def test_a_warning_survives_a_logging_configuration(programs):
    source = """
    import logging.config, otelhooks
    otelhooks.add_hook("a.b", id)
    logging.config.dictConfig({"version": 1})
    """
    assert "the denial is ignored" in programs.python(source + IGNORED_DENIAL).stderr


def test_a_flood_of_one_kind_is_cut_off_and_leaves_room_for_others(warnings_logged):
    for number in range(2000):
        otelhooks.fire_hook(f"order_{number}_shipped")
    otelhooks.add_hook("before_tool", lambda _: False)
    otelhooks.fire_hook("before_tool")
    *flood, cut_off, denial = warnings_logged()
    assert len(flood) == faults.MAX_OF_A_KIND
    assert "at debug level" in cut_off
    assert "the denial is ignored" in denial


def test_names_and_exception_messages_cannot_control_the_terminal(programs):
    source = r"""
        import otelhooks
        def fail(event):
            raise ValueError(event.event_name)
        otelhooks.add_hook("a.*", fail, name="one\nforged line")
        otelhooks.fire_hook("a.\x1b[2J")
    """
    stderr = programs.python(source).stderr
    assert "\x1b" not in stderr
    assert r"one\nforged line failed on a.\x1b[2J" in stderr and r"ValueError: a.\x1b[2J" in stderr
