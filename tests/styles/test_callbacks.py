import otelhooks as oh


def test_a_callback_gets_what_it_names_and_is_passive():
    calls = []

    def narrow(output, missing, colour="red"):
        calls.append((list(output), missing, colour))
        output.clear()
        return False

    oh.register_display_callback("task_complete", narrow)
    oh.register_display_callback("task_complete", lambda **fields: calls.append(fields["output"]))
    assert oh.decide("task_complete", {"output": [1], "other": 2})
    assert calls == [([1], None, "red"), [1]]


def test_interaction_has_the_prompt_and_response_as_the_hooks_left_them():
    calls = []
    oh.add_hook("before_agent", lambda run: oh.HookResult(modified_input={"prompt": "new"}))
    oh.add_hook("after_agent", lambda run: setattr(run, "response", run.response.upper()))
    oh.register_display_callback(
        "interaction", lambda message, response: calls.extend([message, response])
    )
    with oh.operation("agent", prompt="old") as run:
        run.set(response="answer")
    assert calls == ["new", "ANSWER"]
