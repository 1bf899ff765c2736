"""The pytest plugin. It does nothing in a test that does not ask for its fixture."""

from collections.abc import Generator, Iterator

import pytest

from otelhooks.testing import Captured, capture, raise_subscriber_errors


def pytest_configure(config: pytest.Config) -> None:
    line = "otelhooks(keep_hooks=False): options for the otelhooks_capture fixture"
    config.addinivalue_line("markers", line)


@pytest.fixture
def otelhooks_capture(request: pytest.FixtureRequest) -> Iterator[Captured]:
    """`otelhooks.testing.capture()` around the test."""
    marker = request.node.get_closest_marker("otelhooks")
    with capture(**(marker.kwargs if marker else {})) as captured:
        yield captured


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    """A subscriber's error fails the test, where from the fixture it would be a teardown error."""
    yield
    if captured := getattr(item, "funcargs", {}).get("otelhooks_capture"):
        raise_subscriber_errors(captured)
