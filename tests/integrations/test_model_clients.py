"""A loop written by hand around `openai`, `anthropic` or LiteLLM."""

import pytest

from tests.support.programs import QUICK_EXIT

START = """
    import asyncio
    said = [{"role": "user", "content": "private words"}]
    asked = {"model": "scripted", "messages": said}
    counted = {"stream": True, "stream_options": {"include_usage": True}}

    async def joined(opening, piece):
        return "".join([piece(chunk) async for chunk in await opening])

    def delta(chunk):
        return chunk.choices[0].delta.content or "" if chunk.choices else ""
"""
CLIENTS = {
    "openai": """
    import openai
    client, aclient = openai.OpenAI(), openai.AsyncOpenAI()
    chat, achat = client.chat.completions, aclient.chat.completions
    print(chat.create(**asked).choices[0].message.content)
    print(chat.with_raw_response.create(**asked).parse().choices[0].message.content)
    print(client.responses.create(model="scripted", input="private words").output_text)

    print("".join(map(delta, chat.create(**asked, **counted))))
    with client.responses.stream(model="scripted", input=said) as stream:
        print(stream.get_final_response().output_text)
    with chat.with_streaming_response.create(**asked) as response:
        print(response.parse().choices[0].message.content)

    async def main():
        print((await achat.create(**asked)).choices[0].message.content)
        print(await joined(achat.create(**asked, **counted), delta))
    asyncio.run(main())
    """,
    "anthropic": """
    import anthropic
    asked["max_tokens"] = 50
    messages, amessages = anthropic.Anthropic().messages, anthropic.AsyncAnthropic().messages
    print(messages.create(**asked).content[0].text)
    print(messages.with_raw_response.create(**asked).parse().content[0].text)

    with messages.stream(**asked) as stream:
        print("".join(stream.text_stream))

    async def main():
        print((await amessages.create(**asked)).content[0].text)
        async with amessages.stream(**asked) as stream:
            print(await stream.get_final_text())
    asyncio.run(main())
    """,
    "litellm": """
    import litellm
    from litellm import acompletion, completion, responses
    litellm.suppress_debug_info = True
    for model in ("openai/scripted", "anthropic/scripted"):
        print(completion(model, said).choices[0].message.content)
    asked["model"] = "openai/scripted"
    print(responses(model="openai/scripted", input="private words").output_text)

    print("".join(map(delta, completion(**asked, **counted))))

    async def main():
        print((await acompletion(**asked)).choices[0].message.content)
        print(await joined(acompletion(**asked, **counted), delta))
    asyncio.run(main())
    """,
}
POLICY = """
    from otelhooks import add_hook

    @add_hook("before_llm")
    def edit(request):
        print("asked")
        request.prompt = "other words"
"""


@pytest.fixture(params=CLIENTS)
def source(request, programs):
    programs.use("agents")
    return f"{START}{CLIENTS[request.param]}\n    {QUICK_EXIT}"


def test_each_request_is_one_chat_with_true_tokens(source, programs, model, receiver):
    done = programs.run(source, env=receiver.env)
    assert (done.stdout, done.stderr) == ("Echo: private words\n" * len(model.requests), "")
    chats = [s for s in receiver.spans() if s.attributes.get("gen_ai.operation.name") == "chat"]
    counts = [span.attributes["gen_ai.usage.input_tokens"] for span in chats]
    assert counts == [request["usage"]["prompt_tokens"] for request in model.requests]
    assert (receiver.tokens(), b"private" in receiver.raw()) == (model.tokens(), False)


def test_a_hook_is_asked_once_and_rewrites_each_request(source, programs, model):
    done = programs.run(source, "--hooks", programs.write(POLICY, "policy.py"))
    assert done.stdout == "asked\nEcho: other words\n" * len(model.requests)
    assert "private" not in str(model.requests)


def test_answers_are_rewritten_and_requests_denied_or_failed(programs, model, receiver):
    source = """
        import openai, otelhooks as oh
        oh.add_hook("before_llm", lambda request: request.prompt != "forbidden")
        oh.add_hook("after_llm", lambda answer: setattr(answer, "response", "censored"))
        for prompt in ("hi", "forbidden", "refuse"):
            try:
                print(openai.OpenAI().responses.create(model="scripted", input=prompt).output_text)
            except Exception as error:
                print(type(error).__name__)
    """
    done = programs.run(source, env=receiver.env)
    assert done.stdout.split() == ["censored", "HookDenied", "BadRequestError"]
    assert [span.failed for span in receiver.spans("chat")] == [False, False, True]
    assert (len(model.requests), b"private" in receiver.raw()) == (2, False)


def test_a_stream_outlives_a_loop_that_leaves_it_and_fails_if_it_breaks(programs, model, receiver):
    source = """
        import openai, otelhooks as oh
        oh.add_hook("after_llm", lambda answer: print(answer.response))
        said = [{"role": "user", "content": "say one two three"}]

        def opened():
            chat = openai.OpenAI().chat.completions
            stream = chat.create(model="scripted", messages=said, stream=True)
            for _ in stream:
                break
            return stream

        list(opened())
        opened()

        broken = opened()
        broken.__wrapped__._iterator = map(int, ["no number"])
        try:
            list(broken)
        except ValueError:
            print("broke")
    """
    assert programs.run(source, env=receiver.env).stdout.split() == ["one", "two", "three", "broke"]
    outcomes = sorted(span.outcome for span in receiver.spans("chat"))
    assert outcomes == ["allow", "cancelled", "error"]


def test_a_client_inside_our_own_operation_is_one_request(programs, model, receiver):
    source = """
        import openai, otelhooks as oh
        oh.add_hook("*_llm", lambda event: print(event.event_name))
        with oh.operation("llm", model="scripted"):
            openai.OpenAI().responses.create(model="scripted", input="hi")
    """
    assert programs.run(source, env=receiver.env).stdout.split() == ["before_llm", "after_llm"]
    assert (len(receiver.spans("chat")), receiver.tokens()) == (1, model.tokens())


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
    assert (len(model.requests), receiver.tokens()) == (2, model.tokens())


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


@pytest.mark.parametrize(
    ("matcher", "then", "warns"),
    [("wipe", "", True), ("other", "", False), ("wipe", "otelhooks.tool(wipe)()", False)],
)
def test_a_guard_on_a_tool_that_only_the_model_mentioned_is_loud(
    programs, model, receiver, matcher, then, warns
):
    source = f"""
        import openai, otelhooks
        def wipe(): ...
        otelhooks.add_hook("before_tool", lambda call: None, matcher="{matcher}")
        openai.OpenAI().chat.completions.create(
            model="scripted",
            messages=[{{"role": "user", "content": "use wipe {{}}"}}],
            tools=[{{"type": "function", "function": {{"name": "wipe"}}}}],
        )
        {then}
    """
    said = programs.run(source, env={**model.env, **receiver.env}).stderr
    assert ("was never asked. A model asked for wipe" in said, bool(said)) == (warns, warns)
