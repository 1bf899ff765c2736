"""The contract of an integration for an event system."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import pytest

from otelhooks.testing.contracts.base import PROGRAMS, Contract, Playback, lines_after, play
from otelhooks.testing.harness.receiver import OtlpReceiver
from otelhooks.testing.harness.signals import DecodedSpan, Signals

each_slow_subscriber = pytest.mark.parametrize("subscriber", ["slow", "slow_async"])


class EventRuns(NamedTuple):
    """The scenario, played once without otelhooks and once with it."""

    plain: Playback
    watched: Playback
    telemetry: Signals
    scenario: Path

    def __repr__(self) -> str:
        return f"<the runs in {self.scenario.parent}>"


class EventSystemContract(Contract):
    """The tests that an integration for an event system must pass. Subclass it in a pytest file.

    The driver defines `subscribe(function)`, `unsubscribe(function)` and `send()`, and may define
    `held()`. `lacks` may list "async", "order", "context" and "fan-out".

    For middleware, it also defines `call_next`, to which each subscriber passes its arguments, and
    `send` takes a function that the view must call. No layer may be blamed for what that does.
    """

    event: ClassVar[str]
    """The name under which the driver's event is exported, such as "blinker.order_paid"."""
    variants: ClassVar[Sequence[str]] = ()
    """The suite runs once for each of these, which the driver finds in `sys.argv[1]`."""

    _FEATURES = ("async", "order", "context", "fan-out")

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        if self.variants and "played" in metafunc.fixturenames:
            metafunc.parametrize("played", self.variants, indirect=True, scope="class")

    @pytest.fixture(scope="class")
    @classmethod
    def played(
        cls, request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory
    ) -> EventRuns:
        __tracebackhide__ = True
        runner, variant = cls._runner(tmp_path_factory), [request.param] if cls.variants else []
        what = (runner, PROGRAMS / "events.py", cls.driver, {"awaits": "async" not in cls.lacks})
        plain = play(*what, arguments=variant)
        with OtlpReceiver() as receiver:
            watched = play(*what, arguments=variant, receiver=receiver, flags=cls.flags)
        return EventRuns(plain, watched, receiver, runner.folder / "scenario.py")

    # The driver, without otelhooks. If one of these fails, fix the driver first.

    def test_the_driver_calls_each_subscriber_once(self, played: EventRuns) -> None:
        called = played.plain.seen["sends"]["quick"]["order"]
        assert sorted(called) == ["first", "second"]

    def test_the_driver_lets_go_of_a_subscriber_that_has_left(self, played: EventRuns) -> None:
        is_kept = played.plain.seen["kept"]["afterwards"]
        assert not is_kept

    # The program can't tell that it is watched.

    def test_subscribers_are_called_in_the_same_order(self, played: EventRuns) -> None:
        self._needs("order")
        assert self._sends(played.watched, "order") == self._sends(played.plain, "order")

    def test_subscribers_are_called_as_often(self, played: EventRuns) -> None:
        assert _sorted(self._sends(played.watched, "order")) == _sorted(
            self._sends(played.plain, "order")
        )
        watched, plain = played.watched.seen["calls"], played.plain.seen["calls"]
        assert watched == plain

    def test_the_sender_gets_the_same_results_and_errors(self, played: EventRuns) -> None:
        watched, plain = self._sends(played.watched, "result"), self._sends(played.plain, "result")
        assert watched == plain

    def test_the_library_holds_the_subscribers_themselves(self, played: EventRuns) -> None:
        watched, plain = self._sends(played.watched, "held"), self._sends(played.plain, "held")
        assert watched == plain

    def test_a_subscribers_object_lives_as_long(self, played: EventRuns) -> None:
        watched, plain = played.watched.seen["kept"], played.plain.seen["kept"]
        assert watched == plain

    def test_the_library_logs_the_same(self, played: EventRuns) -> None:
        watched, plain = played.watched.seen["logged"], played.plain.seen["logged"]
        assert watched == plain

    def test_the_program_prints_the_same(self, played: EventRuns) -> None:
        watched, plain = played.watched.stdout, played.plain.stdout
        assert watched == plain

    def test_otelhooks_gives_no_warning(self, played: EventRuns) -> None:
        warnings = lines_after("otelhooks: ", played.watched.stderr)
        assert warnings == []

    # What is exported.

    @each_slow_subscriber
    def test_a_slow_call_names_its_line(self, played: EventRuns, subscriber: str) -> None:
        slow_at = self._span_of(subscriber, played).attributes.get("otelhooks.slow_at")
        lines = enumerate(played.scenario.read_text().splitlines(), 1)
        number = next(n for n, line in lines if line.endswith(f"# The line of {subscriber}"))
        assert slow_at == f"{played.scenario}:{number} in {subscriber}"

    @each_slow_subscriber
    def test_a_slow_call_names_its_cause(self, played: EventRuns, subscriber: str) -> None:
        cause = self._span_of(subscriber, played).attributes.get("otelhooks.cause")
        blocks_a_loop = subscriber in played.plain.seen["on a loop"]
        assert cause == ("blocking_loop" if blocks_a_loop else "waiting")

    @each_slow_subscriber
    def test_a_slow_call_names_its_event(self, played: EventRuns, subscriber: str) -> None:
        event = self._span_of(subscriber, played).attributes.get("otelhooks.event")
        assert event == self.event

    @each_slow_subscriber
    def test_a_slow_call_is_a_child_of_the_senders_span(
        self, played: EventRuns, subscriber: str
    ) -> None:
        self._needs("context")
        parent = played.telemetry.parent(self._span_of(subscriber, played))
        parents_name = parent.name if parent else None
        assert parents_name == "request"

    def test_a_failed_call_is_exported_with_its_errors_type(self, played: EventRuns) -> None:
        span = self._span_of("broken", played)
        assert span.failed
        assert span.attributes.get("error.type") == "LookupError"

    def test_only_slow_and_failed_calls_have_spans(self, played: EventRuns) -> None:
        names = [span.name for span in played.telemetry.spans()]
        not_slow = [name for name in names if not name.startswith("hook scenario.slow")]
        assert not_slow == ["hook scenario.broken", "request"]

    def test_every_call_is_counted(self, played: EventRuns) -> None:
        points = played.telemetry.points("otelhooks.handler.duration")
        counted = {point.labels["otelhooks.subscriber"]: point.count for point in points}
        made = {f"scenario.{name}": count for name, count in played.plain.seen["calls"].items()}
        assert counted == made

    def test_every_event_is_counted(self, played: EventRuns) -> None:
        counted = played.telemetry.count("otelhooks.events", {"otelhooks.event": self.event})
        calls = sum(played.plain.seen["calls"].values())
        sent = calls if "fan-out" in self.lacks else calls - 1  # One event had two subscribers.
        assert counted == sent

    def test_no_event_is_exported_on_its_own(self, played: EventRuns) -> None:
        exported = [event.name for event in played.telemetry.events()]
        assert exported == []

    def test_no_errors_message_is_exported(self, played: EventRuns) -> None:
        leaks = played.telemetry.excerpts(b"private")
        assert leaks == []

    def _sends(self, playback: Playback, aspect: str) -> dict[str, Any]:
        """One aspect of each send of the scenario."""
        found = {name: send[aspect] for name, send in playback.seen["sends"].items()}
        return _sorted(found) if "order" in self.lacks else found

    def _span_of(self, subscriber: str, played: EventRuns) -> DecodedSpan:
        __tracebackhide__ = True
        if subscriber == "slow_async":
            self._needs("async")
        spans, name = played.telemetry.spans(), f"hook scenario.{subscriber}"
        found = [span for span in spans if span.name == name]
        if len(found) != 1:
            exported = [span.name for span in spans]
            pytest.fail(f"Expected one span named {name!r}, but the spans are {exported}")
        return found[0]


def _sorted(sends: dict[str, Any]) -> dict[str, Any]:
    return {name: sorted(v, key=str) if isinstance(v, list) else v for name, v in sends.items()}
