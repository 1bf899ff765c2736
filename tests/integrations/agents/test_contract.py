"""What holds on every agent framework. `frameworks/` has the same program for each."""

from collections import Counter

import pytest

from tests.support.prompts import SCOUT, weather

ALL_WAYS = ("sync", "awaited", "streamed")
WAYS = {
    "langchain": ALL_WAYS,
    "openai_agents": ALL_WAYS,
    "pydantic_ai": ALL_WAYS,
    "strands": ALL_WAYS,
    "crewai": ALL_WAYS,
    "google_adk": ALL_WAYS,
    "claude_agent_sdk": ("awaited", "streamed"),
    "mcp": ("awaited",),
}
WITH_MIDDLEWARE = ("langchain", "pydantic_ai", "strands", "mcp")
REWRITE_PROMPTS = ("langchain", "openai_agents", "pydantic_ai", "strands", "claude_agent_sdk")

each_framework = pytest.mark.parametrize("framework", WAYS)


def named(spans, hook):
    return [span for span in spans if span.name.endswith(f".{hook}")]


def doing(spans, operation):
    """Ours, or the library's own."""
    kinds = {"generate_content": "chat"}
    found = ((span, span.attributes.get("gen_ai.operation.name")) for span in spans)
    return [span for span, kind in found if kinds.get(kind, kind) == operation]


@each_framework
def test_watching(framework, play, model, receiver):
    ways, has_runs = WAYS[framework], framework != "mcp"
    prompts = [(way, weather("Paris", "Atlantis", "Rome")) for way in ways]
    prompts += [(ways[0], weather("Faraway")), *([("awaited", SCOUT)] if has_runs else [])]
    plain = play(framework, prompts, "plain")
    sent_plainly = len(model.requests)
    model.requests.clear()

    watched = play(framework, prompts)
    spans = receiver.spans()
    assert (watched, len(model.requests)) == (plain, sent_plainly)
    assert watched.ran[: len(ways)] == [["Paris", "Rome"]] * len(ways)
    assert (b"private" in receiver.raw(), receiver.dropped()) == (False, {})

    slow = max(named(spans, "slow_hook"), key=lambda span: span.seconds)
    assert slow.attributes["otelhooks.event"].startswith(f"{framework}.")
    assert "in dawdle" in slow.attributes["code.stacktrace"]
    denials = [span for span in spans if span.outcome == "deny" and span.name.startswith("hook ")]
    assert (len(denials), bool(named(denials, "deny_hook"))) == (len(ways), True)
    assert [span.name for span in spans if span.name.startswith("hook ") and span.failed] == []
    assert all("__main__" in span.name for span in receiver.spans("hook "))
    if framework in WITH_MIDDLEWARE:
        quick = max(named(spans, "quick_hook"), key=lambda span: span.seconds)
        assert quick.seconds * 1000 - quick.attributes["otelhooks.own_ms"] >= 400

    chats = doing(spans, "chat")
    counts = (f"gen_ai.usage.{kind}_tokens" for kind in ("input", "output"))
    on_spans = tuple(sum(chat.attributes[count] for chat in chats) for count in counts)
    assert (len(chats), on_spans, receiver.tokens()) == (sent_plainly, *[model.tokens()] * 2)
    if has_runs:
        assert len(receiver.events("after_tool")) == sum(map(len, watched.ran)) + 1
        assert len(doing(spans, "invoke_agent")) == len(prompts) + 1
        assert len({span.trace_id for span in chats + receiver.spans("hook ")}) == len(prompts)
        by_agent = Counter(event.data["agent_name"] for event in receiver.events("after_llm"))
        expected = {"forecaster": sent_plainly - 2, "scout": 2}
        assert by_agent == ({"claude": sent_plainly} if "claude" in framework else expected)


@each_framework
def test_guarding(framework, play, receiver):
    ways, cities = WAYS[framework], ("Mordor", "Lutetia", "Area51", "Gotham")
    prompts = [(way, weather(*cities)) for way in ways]
    done = play(framework, prompts, "guarded")
    assert done.warnings == []
    assert sorted(done.asked) == sorted(f"weather {city}" for city in cities * len(ways))
    assert done.ran == [["Area51", "Gotham", "Paris"]] * len(ways)
    for answer in done.answers:
        assert "The call of weather was denied: one does not go there" in answer
        assert "The result of weather was withheld: that is classified" in answer
        assert ("sun in Paris" in answer, "fog" in answer) == (True, True)
        assert ("Area51" in answer, "Gotham" in answer) == (False, False)
    denials = Counter(span.name for span in receiver.spans("hook ") if span.outcome == "deny")
    assert denials == {"hook policy.guard": len(ways), "hook policy.censor": len(ways)}


@pytest.mark.parametrize("framework", [name for name in WAYS if name != "mcp"])
def test_guards_on_runs_and_requests_hold_or_are_loud(framework, play, model):
    ways = WAYS[framework][-2:]
    words = ("forbidden", "unspeakable", "Byzantium")
    done = play(framework, [(way, word) for word in words for way in ways], "guarded")
    sent, warnings = str(model.requests), "\n".join(done.warnings)
    assert done.answers[:2] == ["HookDenied: Denied by policy.doorman: no such run"] * 2
    assert "forbidden" not in sent
    if framework == "claude_agent_sdk":
        assert "policy.editor" in warnings
    else:
        assert all("no such request" in answer for answer in done.answers[2:4])
        assert "unspeakable" not in sent
    if framework in REWRITE_PROMPTS:
        assert ("Istanbul" in sent, "Byzantium" in sent) == (True, False)
    else:
        assert "changed prompt on before_agent" in warnings
