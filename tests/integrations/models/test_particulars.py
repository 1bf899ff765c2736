"""What a loop written by hand may do with a model client, beyond the contract."""

from pathlib import Path

PROGRAMS = Path(__file__).with_name("programs")


def test_a_refusal_or_a_failed_status_is_an_error_and_a_denial_is_not(programs, model, receiver):
    source = """
        import openai, otelhooks as oh
        oh.add_hook("before_llm", lambda request: request.prompt != "forbidden")
        for prompt in ("hi", "forbidden", "refuse", "collapse"):
            try:
                print(openai.OpenAI().responses.create(model="scripted", input=prompt).status)
            except Exception as error:
                print(type(error).__name__)
    """
    done = programs.run(source, env=receiver.env)
    assert done.stdout.split() == ["completed", "HookDenied", "BadRequestError", "failed"]
    assert [span.failed for span in receiver.spans("chat")] == [False, False, True, True]
    assert len(model.requests) == 3
    assert b"private" not in receiver.raw()


def test_a_stream_outlives_a_loop_that_leaves_it_and_fails_if_it_breaks(programs, model, receiver):
    done = programs.otelhooks("run", PROGRAMS / "left_streams.py", env=receiver.env)
    assert done.stdout.split() == ["one", "two", "three", "broke"]
    outcomes = sorted(span.outcome for span in receiver.spans("chat"))
    assert outcomes == ["allow", "cancelled", "error"]


def test_a_client_inside_our_own_operation_is_one_request(programs, model, receiver):
    source = """
        import openai, otelhooks as oh
        oh.add_hook("*_llm", lambda event: print(event.event_name))
        with oh.operation("llm", model="scripted", prompt="hi"):
            openai.OpenAI().responses.create(model="scripted", input="hi")
    """
    assert programs.run(source, env=receiver.env).stdout.split() == ["before_llm", "after_llm"]
    assert len(receiver.spans("chat")) == 1
    assert receiver.tokens() == model.tokens()


def test_requests_inside_one_add_up_and_a_cached_answer_costs_nothing(programs, model, receiver):
    source = """
        import litellm, otelhooks as oh
        litellm.cache = litellm.Cache()
        with oh.operation("llm", model="scripted") as request:
            for prompt in ("one", "two", "two"):
                said = [{"role": "user", "content": prompt}]
                answer = litellm.completion("openai/scripted", said, caching=True)
            request.set(usage=answer.usage)
        litellm.completion("openai/scripted", said, caching=True)
    """
    programs.run(source, env=receiver.env)
    assert len(model.requests) == 2
    assert receiver.tokens() == model.tokens()


def test_a_rewritten_answer_is_parsed_again(programs, model):
    source = """
        import openai, otelhooks as oh, pydantic

        class Person(pydantic.BaseModel):
            name: str

        oh.add_hook("after_llm", lambda answer: setattr(answer, "response", '{"name": "hidden"}'))
        asked = {"model": "scripted", "input": 'say {"name": "Ann"}', "text_format": Person}
        print(openai.OpenAI().responses.parse(**asked).output_parsed.name)
    """
    assert programs.python(source).stdout == "hidden\n"


def test_a_client_that_another_tool_has_wrapped_first_is_still_the_source(
    programs, model, receiver
):
    source = """
        import asyncio, functools, openai
        from openai._base_client import AsyncAPIClient

        request = AsyncAPIClient.request
        AsyncAPIClient.request = functools.wraps(request)(lambda *a, **k: request(*a, **k))

        import otelhooks
        otelhooks.configure()
        asyncio.run(openai.AsyncOpenAI().responses.create(model="scripted", input="hi"))
    """
    programs.python(source, env=receiver.env)
    assert receiver.span("chat").attributes["otelhooks.source"] == "openai"
