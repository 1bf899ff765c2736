"""What holds on every route to a model, judged by the scripted server's own record.

`routes/` has a program for each library, and its `harness.py` has the scenarios. Set ONLY_ROUTES to
a part of a route's name to play no others.
"""

WIPE = {"name": "wipe", "arguments": {"path": "/tmp/a b", "depth": 2}}
WEATHER = {"name": "weather", "arguments": {"city": "Oslo"}}
FAILING = ("unguarded refusal", "unguarded and cut off")
UNGUARDED = ("unguarded", "unguarded gzip", "unguarded tools", *FAILING)


def said(request):
    return request.answer.choices[0].text


def statuses(case):
    return [request.status for request in case.arrived]


def assert_asked_as_it_arrived(case):
    asked, arrived = case.asked["before_llm"], case.questions
    assert [(each["model"], each["prompt"]) for each in asked] == [
        (request.question.model, request.question.prompt) for request in arrived
    ]
    for each, request in zip(asked, arrived, strict=True):
        sent = next(filter(None, map(request.body.get, ("messages", "input", "contents"))), None)
        if isinstance(sent, list) and isinstance(sent[0], dict):
            assert each["messages"] == sent


def assert_answered_once(case):
    """Only a route with a fallback sends anything more, and that is to its overloaded model."""
    *failed, last = statuses(case) or [None]
    assert set(failed) == ({503} if "fallback" in case.traits else set())
    assert last == 200


def test_without_a_guard_the_caller_and_the_server_see_what_they_do_without_us(
    played, played_plainly
):
    plain = {case.tag: case for case in played_plainly.cases}

    def seen(case):
        sent = [(request.path, request.body) for request in case.arrived]
        return case.text, case.types, case.error, case.message, sent

    def claim(case):
        assert case.arrived
        assert (case.error is not None) == (case.scenario in FAILING)
        assert seen(case) == seen(plain[case.tag])

    played.check(claim, *UNGUARDED)


def test_guards_are_asked_about_exactly_the_requests_that_arrive(played):
    def claim(case):
        assert case.error is None
        assert_answered_once(case)
        assert_asked_as_it_arrived(case)

    played.check(claim, "allowed", "tools allowed", "choices allowed")


def test_an_answer_that_guards_allow_is_the_one_that_they_and_the_caller_see(played):
    unguarded = {case.route: case for case in played.cases if case.scenario == "unguarded"}

    def claim(case):
        assert case.types == unguarded[case.route].types
        if "text" in case.traits:
            answers = [each["response"] for each in case.asked["after_llm"]]
            assert answers == [case.text] == list(map(said, case.answered))
        else:
            assert case.text == unguarded[case.route].text

    played.check(claim, "allowed")


def test_a_rewritten_prompt_and_model_are_what_arrives(played):
    def claim(case):
        assert case.error is None
        assert_answered_once(case)
        assert [(each.question.model, each.question.prompt) for each in case.questions] == [
            (f"{each['model']}-2", each["prompt"].replace("private", "public"))
            for each in case.asked["before_llm"]
        ]
        assert "private" not in str(case.arrived)

    played.check(claim, "request rewritten")


def test_a_denied_request_never_arrives(played):
    def claim(case):
        assert statuses(case) == []
        assert case.error == "HookDenied"

    played.check(claim, "request denied")


def test_a_denied_answer_ends_in_hook_denied_and_is_not_sent_for_again(played):
    def claim(case):
        assert case.error == "HookDenied"
        assert_answered_once(case)
        if case.scenario == "held and denied" or "stream" not in case.traits:
            assert "Echo" not in case.read

    played.check(claim, "answer denied", "held and denied")


def test_a_held_stream_that_is_cut_off_fails_and_lets_no_text_out(played):
    def claim(case):
        assert case.error is not None
        assert "Echo" not in case.read

    played.check(claim, "held and cut off")


def test_the_caller_reads_only_the_rewritten_answer(played):
    def claim(case):
        assert case.text == "Censored"
        assert case.error is None
        assert "Echo" not in case.read
        assert_answered_once(case)

    played.check(claim, "held and rewritten", "gzip rewritten")


def test_an_unchanged_retry_is_asked_about_once(played):
    def claim(case):
        assert statuses(case) == [503, 200]
        assert case.error is None
        assert len(case.asked["before_llm"]) == 1
        assert len(case.asked["after_llm"]) == 1

    played.check(claim, "retried")


def test_guards_see_each_tool_call_in_an_answer(played):
    def claim(case):
        calls = [call for each in case.asked["after_llm"] for call in each["tool_calls"]]
        assert [set(call) for call in calls] == [{"id", "name", "arguments"}] * 2
        assert [{key: call[key] for key in WIPE} for call in calls] == [WEATHER, WIPE]
        (request,) = case.answered
        if not any(
            name in request.path for name in ("enerateContent", "/api/")
        ):  # These give no id.
            assert [c["id"] for c in calls] == [c.id for c in request.answer.choices[0].calls]
        assert case.asked["before_tool"] == [{"tool_name": "wipe", "tool_input": WIPE["arguments"]}]
        assert "'wipe'" in case.read

    played.check(claim, "tools allowed")


def test_a_denied_tool_call_never_reaches_a_loop_written_by_hand(played):
    def claim(case):
        assert case.error == "HookDenied"
        assert "'wipe'" not in case.read
        assert_answered_once(case)

    played.check(claim, "tool denied")


def test_each_choice_is_put_to_the_guards(played):
    def claim(case):
        (request,) = case.answered
        answers = sorted(each["response"] for each in case.asked["after_llm"])
        assert answers == [choice.text for choice in request.answer.choices]

    played.check(claim, "choices allowed")


def test_a_denial_of_the_second_choice_ends_in_hook_denied(played):
    def claim(case):
        assert case.error == "HookDenied"
        assert statuses(case) == [200]

    played.check(claim, "choice denied")


def test_spans_events_and_metrics_have_the_tokens_that_the_server_charged(played, library):
    events, spans = played.receiver.events("after_llm"), played.receiver.spans()
    spans = [s for s in spans if s.attributes.get("gen_ai.operation.name") != "invoke_agent"]

    def tokens(records, prefix="gen_ai.usage."):
        pairs = [
            [each.get(f"{prefix}{way}put_tokens") for way in ("in", "out")] for each in records
        ]
        return [(sent, generated or 0) for sent, generated in pairs if sent]

    def spans_of(case):
        return [span.attributes for span in spans if case.during[0] <= span.start <= case.during[1]]

    def charged(case):
        if library == "http" and case is played.cases[0]:
            return []  # With no guard and no model client, HTTP is not wrapped.
        if (
            "cut off" in case.scenario
        ):  # Only a part of the count came, so compare just the metrics.
            return tokens(spans_of(case))
        usages = [request["usage"] for request in case.arrived if "usage" in request]
        return [(usage["prompt_tokens"], usage["completion_tokens"]) for usage in usages]

    def claim(case):
        its, (start, end) = spans_of(case), case.during
        if tokens([each for each in its if "otelhooks.source" in each]):
            assert tokens(its) == charged(case)
            return
        # Libraries made the spans, and our event is on one. They never see a denied answer.
        assert tokens([e.data for e in events if start <= e.at <= end], "") == charged(case)
        if case.error is None:
            assert set(tokens(its)) == set(charged(case))

    played.check(claim)
    every_charge = [each for case in played.cases for each in charged(case)]
    assert played.receiver.tokens() == tuple(map(sum, zip(*every_charge, strict=True)))


def test_no_content_leaves_and_nothing_is_warned_of(played):
    assert b"private" not in played.receiver.raw()
    assert played.warnings == []
    assert played.receiver.dropped() == {}
