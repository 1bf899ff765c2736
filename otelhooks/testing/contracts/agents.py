"""The contract of an integration for an agent framework."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import ClassVar

import pytest

from otelhooks.testing.contracts.agent_runs import (
    SCOUT,
    AgentRuns,
    Mode,
    Prompts,
    named,
    of_operation,
    run_agent,
    weather,
)
from otelhooks.testing.contracts.base import Contract
from otelhooks.testing.harness.model import ScriptedModel
from otelhooks.testing.harness.receiver import OtlpReceiver
from otelhooks.testing.harness.script import ANSWER_TOOL
from otelhooks.testing.harness.signals import DecodedSpan

_WAYS = {"sync": "run", "async": "run_async", "streaming": "run_streamed"}
_GUARDED_CITIES = ("Mordor", "Lutetia", "Area51", "Gotham")
_GUARDED_WORDS = ("forbidden", "unspeakable", "Byzantium")


class AgentContract(Contract):
    """The tests that an integration for an agent framework must pass. Subclass it in a pytest file.

    The driver defines `run(prompt)`, `run_async(prompt)` and `run_streamed(prompt)`, which return
    the agent's answer. `lacks` may list "sync", "async", "streaming", "hooks", "denying hooks",
    "middleware", "runs", "sub-agents", "agent names", "prompt rewriting" and "request guards".
    """

    source: ClassVar[str]
    """The start of the names of the library's own events, such as "langchain"."""

    _FEATURES = (
        *_WAYS,
        *("hooks", "denying hooks", "middleware"),
        *("runs", "sub-agents", "agent names", "prompt rewriting", "request guards"),
    )
    _model_type: ClassVar[Callable[[], ScriptedModel]] = ScriptedModel

    @pytest.fixture(scope="class")
    @classmethod
    def unwatched(cls, tmp_path_factory: pytest.TempPathFactory) -> AgentRuns:
        """Without otelhooks."""
        __tracebackhide__ = True
        return cls._run(tmp_path_factory, cls._unguarded_prompts(), "plain")

    @pytest.fixture(scope="class")
    @classmethod
    def watched(cls, tmp_path_factory: pytest.TempPathFactory) -> AgentRuns:
        """The same prompts under otelhooks, with no guard."""
        __tracebackhide__ = True
        return cls._run(tmp_path_factory, cls._unguarded_prompts(), "watched")

    @pytest.fixture(scope="class")
    @classmethod
    def guarded_tools(cls, tmp_path_factory: pytest.TempPathFactory) -> AgentRuns:
        """Under `programs/policy.py`, with calls that it denies and changes."""
        __tracebackhide__ = True
        prompts = [(way, weather(*_GUARDED_CITIES)) for way in cls._ways()]
        return cls._run(tmp_path_factory, prompts, "guarded")

    @pytest.fixture(scope="class")
    @classmethod
    def guarded_prompts(cls, tmp_path_factory: pytest.TempPathFactory) -> AgentRuns:
        """Under `programs/policy.py`, with prompts that it denies and changes."""
        __tracebackhide__ = True
        cls._needs("runs")
        prompts = [(way, word) for word in _GUARDED_WORDS for way in cls._ways()[-2:]]
        return cls._run(tmp_path_factory, prompts, "guarded")

    # The driver, without otelhooks. If this fails, fix the driver first.

    def test_the_driver_runs_the_tools_that_the_model_calls(self, unwatched: AgentRuns) -> None:
        ways = len(self._ways())
        denies = self._has("hooks") and self._has("denying hooks")
        allowed = ["Paris", "Rome"] if denies else ["Atlantis", "Paris", "Rome"]
        ran = unwatched.ran[:ways]
        assert ran == [allowed] * ways, f"The answers were {unwatched.answers[:ways]}"

    # The program can't tell that it is watched.

    def test_the_answers_are_the_same(self, unwatched: AgentRuns, watched: AgentRuns) -> None:
        assert watched.answers == unwatched.answers

    def test_the_same_tools_run(self, unwatched: AgentRuns, watched: AgentRuns) -> None:
        assert watched.ran == unwatched.ran

    def test_the_model_gets_as_many_requests(
        self, unwatched: AgentRuns, watched: AgentRuns
    ) -> None:
        assert watched.request_count == unwatched.request_count

    def test_watching_gives_no_warning(self, watched: AgentRuns) -> None:
        assert watched.warnings == []

    # What is exported.

    def test_no_prompt_argument_or_result_is_exported(self, watched: AgentRuns) -> None:
        leaks = watched.telemetry.excerpts(b"private")
        assert leaks == []

    def test_nothing_is_dropped(self, watched: AgentRuns) -> None:
        dropped = watched.telemetry.dropped()
        assert dropped == {}

    def test_each_request_has_one_span(self, watched: AgentRuns) -> None:
        span_count = len(of_operation(watched.telemetry.spans(), "chat"))
        assert span_count == watched.request_count

    def test_the_spans_count_each_token_once(self, watched: AgentRuns) -> None:
        chats = of_operation(watched.telemetry.spans(), "chat")
        counts = ("gen_ai.usage.input_tokens", "gen_ai.usage.output_tokens")
        counted = tuple(sum(chat.attributes[count] for chat in chats) for count in counts)
        charged = watched.model.tokens()
        assert counted == charged

    def test_the_metric_counts_each_token_once(self, watched: AgentRuns) -> None:
        counted, charged = watched.telemetry.tokens(), watched.model.tokens()
        assert counted == charged

    def test_each_tool_call_is_announced_once(self, watched: AgentRuns) -> None:
        self._needs("runs")
        tools = [event.data.get("tool_name") for event in watched.telemetry.events("after_tool")]
        announced = len(tools) - tools.count(ANSWER_TOOL)
        made = sum(map(len, watched.ran)) + self._has("sub-agents")
        assert announced == made

    def test_each_run_has_one_span(self, watched: AgentRuns) -> None:
        self._needs("runs")
        span_count = len(of_operation(watched.telemetry.spans(), "invoke_agent"))
        run_count = len(watched.prompts) + self._has("sub-agents")
        assert span_count == run_count

    def test_a_runs_requests_and_hooks_are_in_one_trace(self, watched: AgentRuns) -> None:
        self._needs("runs")
        spans = of_operation(watched.telemetry.spans(), "chat") + watched.telemetry.spans("hook ")
        trace_count, run_count = len({span.trace_id for span in spans}), len(watched.prompts)
        assert trace_count == run_count

    def test_each_request_names_its_agent(self, watched: AgentRuns) -> None:
        self._needs("runs", "agent names")
        requests = watched.telemetry.events("after_llm")
        by_agent = Counter(event.data.get("agent_name") for event in requests)
        scouts = 2 if self._has("sub-agents") else 0
        assert by_agent == Counter(forecaster=watched.request_count - scouts, scout=scouts)

    # The library's own hooks.

    def test_a_slow_hook_names_the_librarys_event(self, watched: AgentRuns) -> None:
        self._needs("hooks")
        event = _slowest("slow_hook", watched).attributes["otelhooks.event"]
        assert event.startswith(f"{self.source}.")

    def test_a_slow_hook_has_its_stack(self, watched: AgentRuns) -> None:
        self._needs("hooks")
        stack = _slowest("slow_hook", watched).attributes.get("code.stacktrace", "")
        assert "in dawdle" in stack

    def test_each_denial_by_a_hook_is_exported_once(self, watched: AgentRuns) -> None:
        self._needs("hooks", "denying hooks")
        deniers = [span.name for span in watched.telemetry.spans("hook ") if span.outcome == "deny"]
        assert len(deniers) == len(self._ways())
        assert "deny_hook" in [name.rpartition(".")[2] for name in deniers]

    def test_no_hook_is_taken_to_have_failed(self, watched: AgentRuns) -> None:
        failed = [span.name for span in watched.telemetry.spans("hook ") if span.failed]
        assert failed == []

    def test_only_the_programs_own_hooks_are_timed(self, watched: AgentRuns) -> None:
        timed = {span.name for span in watched.telemetry.spans("hook ")}
        not_the_drivers = {name for name in timed if Path(self.driver).stem not in name}
        assert not_the_drivers == set()

    def test_middleware_is_judged_by_its_own_time(self, watched: AgentRuns) -> None:
        self._needs("hooks", "middleware")
        span = _slowest("quick_hook", watched)
        wrapped_ms = span.seconds * 1000 - span.attributes["otelhooks.own_ms"]
        assert wrapped_ms >= 400

    # Guards on tools.

    def test_guarding_tools_gives_no_warning(self, guarded_tools: AgentRuns) -> None:
        assert guarded_tools.warnings == []

    def test_a_guard_is_asked_once_about_each_call(self, guarded_tools: AgentRuns) -> None:
        calls = [f"weather {city}" for city in _GUARDED_CITIES * len(self._ways())]
        asked = sorted(guarded_tools.asked)
        assert asked == sorted(calls)

    def test_tools_run_only_as_the_guard_allowed_them(self, guarded_tools: AgentRuns) -> None:
        """The guard denies Mordor, and rewrites Lutetia as Paris."""
        assert guarded_tools.ran == [["Area51", "Gotham", "Paris"]] * len(self._ways())

    def test_the_model_is_told_of_a_denial(self, guarded_tools: AgentRuns) -> None:
        for answer in guarded_tools.answers:
            assert "The call of weather was denied: one does not go there" in answer

    def test_the_model_gets_the_result_of_a_rewritten_call(self, guarded_tools: AgentRuns) -> None:
        for answer in guarded_tools.answers:
            assert "sun in Paris" in answer

    def test_the_model_never_gets_a_withheld_result(self, guarded_tools: AgentRuns) -> None:
        for answer in guarded_tools.answers:
            assert "The result of weather was withheld: that is classified" in answer
            assert "Area51" not in answer

    def test_the_model_gets_a_rewritten_result(self, guarded_tools: AgentRuns) -> None:
        for answer in guarded_tools.answers:
            assert "fog" in answer
            assert "Gotham" not in answer

    def test_each_denial_by_a_guard_is_exported_once(self, guarded_tools: AgentRuns) -> None:
        spans, ways = guarded_tools.telemetry.spans("hook "), len(self._ways())
        denials = Counter(span.name for span in spans if span.outcome == "deny")
        assert denials == {"hook policy.guard": ways, "hook policy.censor": ways}

    # Guards on runs and requests.

    def test_a_denied_run_raises_hook_denied(self, guarded_prompts: AgentRuns) -> None:
        for answer in guarded_prompts.answers_to("forbidden"):
            assert answer == "HookDenied: Denied by policy.doorman: no such run"

    def test_a_denied_run_sends_nothing(self, guarded_prompts: AgentRuns) -> None:
        sent = guarded_prompts.times_sent("forbidden")
        assert sent == 0

    def test_a_denied_request_is_not_sent(self, guarded_prompts: AgentRuns) -> None:
        self._needs("request guards")
        sent = guarded_prompts.times_sent("unspeakable")
        assert sent == 0

    def test_the_caller_learns_why_a_request_was_denied(self, guarded_prompts: AgentRuns) -> None:
        self._needs("request guards")
        for answer in guarded_prompts.answers_to("unspeakable"):
            assert "no such request" in answer

    def test_a_rewritten_prompt_replaces_the_original(self, guarded_prompts: AgentRuns) -> None:
        self._needs("prompt rewriting")
        rewritten, original = map(guarded_prompts.times_sent, ("Istanbul", "Byzantium"))
        assert rewritten > 0
        assert original == 0

    def test_a_guard_that_cannot_be_enforced_gives_a_warning(
        self, guarded_prompts: AgentRuns
    ) -> None:
        if self._has("request guards") and self._has("prompt rewriting"):
            pytest.skip("the library lacks nothing that a guard needs")
        warnings = "\n".join(guarded_prompts.warnings)
        if not self._has("request guards"):
            assert "policy.editor" in warnings
        if not self._has("prompt rewriting"):
            assert "changed prompt on before_agent" in warnings

    @classmethod
    def _has(cls, feature: str) -> bool:
        return feature not in cls.lacks

    @classmethod
    def _ways(cls) -> list[str]:
        """The names of the driver's functions."""
        return [way for feature, way in _WAYS.items() if cls._has(feature)]

    @classmethod
    def _unguarded_prompts(cls) -> Prompts:
        ways = cls._ways()
        prompts = [(way, weather("Paris", "Atlantis", "Rome")) for way in ways]
        prompts.append((ways[0], weather("Faraway")))
        if cls._has("runs") and cls._has("sub-agents"):
            prompts.append(("run_async" if cls._has("async") else ways[0], SCOUT))
        return prompts

    @classmethod
    def _run(cls, folders: pytest.TempPathFactory, prompts: Prompts, mode: Mode) -> AgentRuns:
        __tracebackhide__ = True
        with cls._model_type() as model, OtlpReceiver() as receiver:
            runner = cls._runner(folders)
            return run_agent(runner, cls.driver, prompts, mode, model, receiver, cls.flags)


def _slowest(hook: str, runs: AgentRuns) -> DecodedSpan:
    __tracebackhide__ = True
    spans = runs.telemetry.spans()
    if not named(spans, hook):
        pytest.fail(f"{hook} has no span. The spans are {sorted({span.name for span in spans})}")
    return max(named(spans, hook), key=lambda span: span.seconds)
