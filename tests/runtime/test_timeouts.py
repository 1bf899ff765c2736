"""A test that shortens a time-out fails at once if the constant is no longer where it says."""

import pytest

from tests.support.timeouts import check_settable


def test_a_module_that_only_imports_the_constant_is_refused():
    with pytest.raises(AssertionError, match="does not define BATCH"):
        check_settable("otelhooks.telemetry.metrics.series", "BATCH")


def test_a_module_that_has_moved_is_refused():
    with pytest.raises(FileNotFoundError):
        check_settable("otelhooks.export.nowhere", "PATIENCE")
