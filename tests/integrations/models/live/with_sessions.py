"""Sessions that a program holds itself, through a model's client or a bare WebSocket."""

import asyncio
import json
from contextlib import asynccontextmanager, contextmanager, suppress
from warnings import catch_warnings

import aiohttp
import openai
import servers
from cases import change, chats, deny, heard, hook, raises, run_all, same, warned
from google import genai
from servers import PAY, TOOLS, Server
from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect as connect_now

import otelhooks

DIRECT = {"websocket_connection_options": {"proxy": None}}
ANSWERED = ("allow", 70, 9)
ENDS = ("response.completed", "response.done")


def client_of(server, kind=openai.OpenAI):
    at = server.at
    return kind(base_url=f"http://{at}", websocket_base_url=f"ws://{at}", api_key="none")


@contextmanager
def responses():
    with servers.responses() as server, client_of(server).responses.connect(**DIRECT) as socket:
        yield server, socket


@contextmanager
def realtime():
    with (
        servers.realtime() as server,
        client_of(server).realtime.connect(model="m", **DIRECT) as socket,
    ):
        yield server, socket


@asynccontextmanager
async def gemini(server, **config):
    options = {"base_url": f"ws://{server.at}", "async_client_args": {"proxy": None}}
    client = genai.Client(vertexai=True, http_options=options)
    client._api_client._websocket_ssl_ctx.pop("ssl", None)  # It has no setting for plain ws://.
    async with client.aio.live.connect(model="m", config=config) as session:
        yield session


def read(socket, into=None):
    """The events up to the end of an answer."""
    events = [] if into is None else into
    while not events or events[-1]["type"] not in ENDS:
        events.append(json.loads(socket.recv_bytes()))
    return events


def say(socket, text):
    content = [{"type": "input_text", "text": text}]
    socket.conversation.item.create(item={"type": "message", "role": "user", "content": content})
    socket.response.create()


def create(text, **more):
    return json.dumps({"type": "response.create", "model": "m", "input": text, **more})


async def turn(session, into=None):
    messages = [] if into is None else into
    async for message in session.receive():
        messages.append(message)
        if message.tool_call:
            break
    return messages


# The Responses API.


def test_with_no_guard_each_message_passes_as_it_is_and_tokens_count():
    with responses() as (server, socket):
        for _ in range(2):
            socket.response.create(model="m", input="hi")
        events = read(socket) + read(socket)
    same(server.arrived, [json.loads(create("hi"))] * 2)
    same(events, server.sent)
    same(chats(), [ANSWERED] * 2)


def test_a_denied_request_never_arrives_and_the_connection_goes_on():
    hook("before_llm", lambda request: "private" not in request.prompt)
    with responses() as (server, socket):
        with raises():
            socket.response.create(model="m", input="private")
        with raises():
            socket.send({"type": "response.steer", "previous_response_id": "r", "input": "private"})
        with raises():
            socket.send_raw('{"type": "response.of_a_new_kind", "words": "private"}')
        socket.response.create(model="m", input="hi")
        read(socket)
    same([each["input"] for each in server.arrived], ["hi"])


def test_the_guards_changes_are_what_arrives():
    change("before_llm", "prompt", str.upper)
    change("before_llm", "model", lambda _: "small")
    with responses() as (server, socket):
        socket.response.create(model="m", input="hi")
        read(socket)
    same(server.arrived, [json.loads(create([{"role": "user", "content": "HI"}], model="small"))])


def test_a_denied_answer_ends_in_the_denial_and_its_tokens_count():
    deny("after_llm")
    with responses() as (server, socket), raises():
        socket.response.create(model="m", input="hi")
        read(socket, events := [])
    same(events, server.sent[:-1])
    same(chats(), [("deny", 70, 9)])


def test_each_lane_is_held_and_judged_by_itself():
    hook("after_llm", lambda answer: answer.prompt == "hi", hold_stream=True)
    with responses() as (server, socket):
        socket.response.create(model="m", input="wait for the next", stream_id="a")
        socket.response.create(model="m", input="hi", stream_id="b")
        events = read(socket)
        with raises():
            socket.recv()
    same(events, [event for event in server.sent if event["stream_id"] == "b"])


def test_a_held_answer_can_be_rewritten():
    change("after_llm", "response", lambda _: "nothing", hold_stream=True)
    for opened, ask in ((responses, lambda s, text: s.send_raw(create(text))), (realtime, say)):
        with opened() as (_, socket):
            ask(socket, "hi")
            events = read(socket)
        assert "secret" not in json.dumps(events)
        same("".join(event.get("delta", "") for event in events), "nothing")


def test_a_denied_tool_call_is_never_read():
    deny("before_tool", matcher="pay")
    for opened, ask in ((responses, lambda s, text: s.send_raw(create(text))), (realtime, say)):
        with opened() as (_, socket), raises():
            ask(socket, "pay")
            read(socket, events := [])
        same(events[-1]["type"], "response.created")


def test_an_answer_that_waits_for_a_tools_result_is_not_held_for_ever():
    asked = heard("before_tool", "tool_input")
    hook("after_llm", lambda _: True, hold_stream=True)
    with responses() as (_, socket):
        socket.send_raw(create("pay", multi_agent={"enabled": True}, tools=TOOLS))
        while (event := socket.recv()).type != "response.output_item.done":
            pass
        result = {"type": "function_call_output", "call_id": event.item.call_id, "output": "ok"}
        socket.send({"type": "response.inject", "response_id": "r", "input": [result]})
        read(socket)
    same(asked, [{"amount": 5}])
    same(chats(), [("allow", None, None), ANSWERED])


def test_a_dropped_or_closed_connection_ends_what_is_open():
    with responses() as (_, socket), raises(ConnectionClosed):
        socket.response.create(model="m", input="drop")
        read(socket)
    with responses() as (_, socket):
        socket.response.create(model="m", input="stall")
    same([outcome for outcome, *_ in chats()], ["error", "cancelled"])


# Realtime.


def test_each_realtime_answer_is_one_operation_with_its_prompt():
    prompts = heard("before_llm", "prompt", observe=True)
    answers = heard("after_llm", "response", observe=True)
    models = heard("after_llm", "model", observe=True)
    with realtime() as (server, socket):
        events = []
        for text in ("one", "two"):
            say(socket, text)
            events += read(socket)
    same(events, server.sent)
    same((prompts, answers, models), (["one", "two"], ["a secret"] * 2, ["m"] * 2))
    same(chats(), [ANSWERED] * 2)


def test_nothing_of_a_realtime_conversation_passes_a_guard_that_denies_all():
    deny("before_llm")
    with realtime() as (server, socket):
        for send in (
            lambda: socket.session.update(session={"type": "realtime", "instructions": "x"}),
            lambda: say(socket, "hi"),
            lambda: socket.input_audio_buffer.append(audio="AAAA"),
            lambda: socket.input_audio_buffer.append(audio="AAAA"),
            socket.response.create,
        ):
            with raises():
                send()
    same(server.arrived, [])


def test_sound_costs_one_question_for_each_turn_and_a_new_guard_is_asked_at_once():
    asked = heard("before_llm", "messages")
    with realtime() as (server, socket):
        for _ in range(2):
            for _ in range(20):
                socket.input_audio_buffer.append(audio="AAAA")
            socket.input_audio_buffer.commit()
            read(socket)
        socket.input_audio_buffer.append(audio="AAAA")
        same(asked, [[{"role": "user", "content": [{"type": "input_audio"}]}]] * 3)
        deny("before_llm")
        with raises():
            socket.input_audio_buffer.append(audio="AAAA")
    same(len(server.arrived), 43)


def test_changed_instructions_are_sent_once_and_hold_for_the_session():
    change("before_llm", "system_prompt", lambda text: f"{text} Be brief.")
    change("before_llm", "prompt", str.upper)
    with realtime() as (server, socket):
        socket.session.update(session={"type": "realtime", "instructions": "Help."})
        socket.input_audio_buffer.append(audio="AAAA")
        say(socket, "hi")
        read(socket)
    update, _, item, respond = server.arrived
    same(update["session"]["instructions"], "Help. Be brief.")
    same((item["item"]["content"][0]["text"], respond), ("HI", {"type": "response.create"}))


def test_a_change_that_has_no_place_is_refused():
    change("before_llm", "model", lambda _: "small")
    with realtime() as (server, socket), raises():
        socket.session.update(session={"type": "realtime", "model": "m"})
    same(server.arrived, [])


def test_a_spoken_answer_is_denied_if_a_guard_changes_its_words():
    change("after_llm", "response", lambda _: "nothing", hold_stream=True)
    with realtime() as (_, socket), raises():
        say(socket, "speak")
        read(socket, events := [])
    same([event["type"] for event in events], ["session.created"])


def test_a_realtime_call_has_the_arguments_that_the_guard_left():
    asked = heard("before_tool", "tool_input")
    hook("before_tool", lambda call: setattr(call, "tool_input", {"amount": 1}))
    with realtime() as (_, socket):
        socket.session.update(session={"type": "realtime", "tools": TOOLS})
        say(socket, "pay")
        events = read(socket)
    same(asked, [{"amount": 5}])
    copies = [event.get("item", event).get("arguments") for event in events]
    same(list(filter(None, copies)), ['{"amount": 1}'] * 3)


# Gemini Live.


async def test_gemini_gets_the_changed_prompts_and_each_turn_counts():
    change("before_llm", "prompt", str.upper)
    change("before_llm", "system_prompt", lambda _: "Be brief.")
    models = heard("before_llm", "model")
    with servers.gemini() as server:
        async with gemini(server, system_instruction="Help.") as session:
            await session.send_client_content(turns={"role": "user", "parts": [{"text": "one"}]})
            await turn(session)
            await session.send_realtime_input(text="two")
            await turn(session)
    setup, first, second = server.arrived
    same(setup["setup"]["systemInstruction"], {"parts": [{"text": "Be brief."}]})
    same(first["client_content"]["turns"][0]["parts"], [{"text": "ONE"}])
    same(second, {"realtime_input": {"text": "TWO"}})
    same((models, chats()), (["m"] * 3, [ANSWERED] * 2))


async def test_nothing_of_a_gemini_session_passes_a_guard_that_denies_all():
    with servers.gemini() as server:
        async with gemini(server) as session:
            deny("before_llm")
            with raises():
                await session.send_realtime_input(audio={"data": b"0", "mime_type": "audio/pcm"})
            with raises():
                await session.send_tool_response(
                    function_responses={"id": "c", "name": "pay", "response": {"a": 1}}
                )
        with raises():
            async with gemini(server):
                pass
    same([list(each) for each in server.arrived], [["setup"]])


async def test_geminis_held_answer_and_denied_call_are_never_read():
    hook("after_llm", lambda answer: "secret" not in answer.response, hold_stream=True)
    hook("before_tool", lambda call: call.tool_input != {"amount": 5})
    tools = [{"function_declarations": [{"name": "pay", "parameters": PAY}]}]
    with servers.gemini() as server:
        async with gemini(server, tools=tools) as session:
            for text in ("hi", "pay"):
                await session.send_realtime_input(text=text)
                with raises():
                    await turn(session, messages := [])
                same(messages, [])


async def test_sound_with_no_transcript_is_said_to_be_unguarded():
    hook("after_llm", lambda _: True)
    with servers.gemini() as server:
        async with gemini(server) as session:
            await session.send_realtime_input(text="speak")
            await turn(session)
    warned("answered in sound")


# The WebSocket itself.


async def test_a_cancelled_recv_loses_no_message_and_skips_no_guard():
    for is_allowed in (True, False):
        is_asked, may_answer, answers = asyncio.Event(), asyncio.Event(), []

        async def guard(answer, state=(is_asked, may_answer, answers, is_allowed)):
            state[0].set()
            await state[1].wait()
            state[2].append(answer.response)
            return state[3]

        hook("after_llm", guard, hold_stream=True)
        with servers.responses() as server:
            async with connect(f"ws://{server.at}/responses", proxy=None) as socket:
                await socket.send(create("hi"))
                while not is_asked.is_set():
                    with raises(TimeoutError):
                        await asyncio.wait_for(socket.recv(), 0.001)
                may_answer.set()
                if is_allowed:
                    same([json.loads(await socket.recv()) for _ in server.sent], server.sent)
                else:
                    with raises():
                        await socket.recv()
        same(answers, ["a secret"])


def test_a_recv_that_times_out_loses_no_message():
    hook("after_llm", lambda _: True, hold_stream=True)
    with servers.responses() as server, connect_now(f"ws://{server.at}/x", proxy=None) as socket:
        socket.send(create("stall"))
        with raises(TimeoutError):
            socket.recv(timeout=0.05)
        socket.send(create("hi"))
        events = [json.loads(socket.recv(timeout=20)) for _ in range(9)]
    same(events, server.sent)


async def test_a_message_does_not_overtake_one_whose_guard_is_waiting():
    may_answer = asyncio.Event()

    async def guard(request):
        if request.prompt == "one":
            await may_answer.wait()

    hook("before_llm", guard)
    with servers.responses() as server:
        async with connect(f"ws://{server.at}/responses", proxy=None) as socket:
            sends = [asyncio.create_task(socket.send(create(text))) for text in ("one", "two")]
            await asyncio.create_task(socket.send(create("apart", stream_id="b")))
            may_answer.set()
            await asyncio.gather(*sends)
            async for _ in socket:
                if len(chats()) == 3:
                    break
    same([each["input"] for each in server.arrived], ["apart", "one", "two"])


async def test_messages_in_fragments_are_guarded_too():
    hook("before_llm", lambda request: request.prompt != "private")
    deny("after_llm", hold_stream=True)
    with servers.responses() as server:
        async with connect(f"ws://{server.at}/responses", proxy=None) as socket:
            with raises():
                await socket.send(iter(create("private")))
            await socket.send(iter(create("hi")))
            with raises():
                await anext(socket.recv_streaming())
    same([each["input"] for each in server.arrived], ["hi"])


async def test_an_aborted_connection_ends_what_is_open():
    with Server(lambda _: []) as server:
        socket = await connect(f"ws://{server.at}/responses", proxy=None)
        await socket.send(create("hi"))
        socket.transport.abort()
        await socket.wait_closed()
        same(chats(), [("error", None, None)])


async def test_aiohttp_and_the_legacy_client_are_guarded():
    with catch_warnings(action="ignore"):
        from websockets.legacy.client import connect as connect_as_of_old

    hook("before_llm", lambda request: request.prompt != "private")
    change("after_llm", "response", lambda _: "nothing", hold_stream=True)

    async def talk(send, receive):
        with raises():
            await send(create("private"))
        await send(create("hi"))
        events = [json.loads(await receive()) for _ in range(6)]
        same("".join(event.get("delta", "") for event in events), "nothing")
        await send(create("drop"))
        with raises((ConnectionClosed, TypeError)):
            await receive()

    with servers.responses() as server:
        url = f"ws://{server.at}/responses"
        async with aiohttp.ClientSession() as http, http.ws_connect(url) as socket:
            await talk(lambda text: socket.send_json(json.loads(text)), socket.receive_str)
        async with connect_as_of_old(url) as socket:
            await talk(socket.send, socket.recv)
    same([each["input"] for each in server.arrived], ["hi", "drop"] * 2)
    same(chats(), [("deny", None, None), ANSWERED, ("error", None, None)] * 2)


async def test_other_websockets_are_left_alone():
    deny("before_llm")
    deny("after_llm")
    messages = [{"op": "subscribe"}, {"type": "response"}, [1], {"setup": {"model": "T"}}]
    for path in ("/realtime", "/responses", "/chat"):
        with Server(lambda message: [message]) as server:
            async with connect(f"ws://{server.at}{path}", proxy=None) as socket:
                for message in messages:
                    await socket.send(message=json.dumps(message))
                    same(json.loads(await socket.recv()), message)
                with raises(TypeError):
                    await socket.send({})
        same(server.arrived, messages)
    same(chats(), [])


def test_a_session_whose_answers_we_cannot_read_has_its_prompts_guarded_and_says_so():
    hook("before_llm", lambda request: "private" not in request.prompt)
    hook("after_llm", lambda _: True)
    with (
        Server(lambda _: [{"event_type": "delta"}] * 2) as server,
        connect_now(f"ws://{server.at}/v1beta/interactions/live", proxy=None) as socket,
    ):
        for text in ("private", "hi"):
            with suppress(otelhooks.HookDenied):
                socket.send(json.dumps({"content": [{"type": "text", "text": text}]}))
        socket.recv(), socket.recv()
    same(len(server.arrived), 1)
    warned("no guard sees them")


def test_openais_live_is_guarded_with_the_model_to_which_it_delegates():
    hook("before_llm", lambda request: "private" not in f"{request.prompt}{request.system_prompt}")
    deny("before_tool")

    def answer(message):
        events = servers._events("pay") if message["type"] == "response.create" else []
        return [{"type": "response.event", "delegation_id": "d", "event": e} for e in events]

    with Server(answer) as server, client_of(server).live.connect(**DIRECT) as socket:
        with raises():
            socket.session.start(session={"model": "m", "instructions": "private"})
        socket.session.start(session={"model": "m"})
        with raises():
            socket.session.instructions.append(content="private", delegation_id=None)
        socket.response.create()
        socket.recv()
        with raises():
            socket.recv()
    same([each["type"] for each in server.arrived], ["session.start", "response.create"])


run_all(globals())
