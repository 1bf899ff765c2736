"""Requests whose answers we don't read: images, speech, transcripts, moderation and calls."""

import io
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import aiohttp
import openai
import requests
import servers
import websocket
from cases import hook, raises, run_all, same, warned, warnings

arrived = []
SOUND = b"RIFF\xff\r\n\r\nsound"


class Provider(BaseHTTPRequestHandler):
    def do_POST(self):
        if self.headers["transfer-encoding"]:
            arrived.append(b"".join(iter(self.rfile.readline, b"0\r\n")) + self.rfile.readline())
        else:
            arrived.append(self.rfile.read(int(self.headers["content-length"])))
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(b"{}")

    def log_message(self, *_):
        pass


provider = ThreadingHTTPServer(("127.0.0.1", 0), Provider)
threading.Thread(target=provider.serve_forever, daemon=True).start()
URL = f"http://127.0.0.1:{provider.server_port}/v1"
client = openai.OpenAI(base_url=URL, api_key="none")


def post(path, **options):
    return requests.post(URL + path, **options)


def session(text):
    return {"type": "realtime", "model": "m", "instructions": text}


AS_JSON = [
    lambda text: client.images.generate(model="m", prompt=text),
    lambda text: client.audio.speech.create(model="m", voice="v", input=text),
    lambda text: client.moderations.create(model="m", input=[text]),
    lambda text: client.moderations.create(model="m", input=[{"type": "text", "text": text}]),
    lambda text: client.realtime.client_secrets.create(session=session(text)),
    lambda text: post("/models/veo:predictLongRunning", json={"instances": [{"prompt": text}]}),
    lambda text: post("/model/m/invoke", json={"taskType": "T", "params": {"text": text}}),
]
AS_FORMS = [
    lambda text: client.images.edit(model="m", prompt=text, image=io.BytesIO(SOUND)),
    lambda text: client.audio.transcriptions.create(model="m", prompt=text, file=("a.wav", SOUND)),
    lambda text: client.videos.create(model="m", prompt=text),
    lambda text: post(
        "/audio/translations", data={"model": "m", "prompt": text}, files={"file": SOUND}
    ),
]


def guard():
    asked = []
    hook(
        "before_llm",
        lambda each: asked.append((each.operation, each.model in ("m", "veo"), each.prompt)),
    )
    hook("before_llm", lambda each: each.prompt != "secret")
    arrived.clear()
    return asked


def test_guards_are_asked_and_what_they_deny_is_not_sent():
    asked, ways = guard(), AS_JSON + AS_FORMS
    for send in ways:
        send("café")
        with raises():
            send("secret")
    same(asked, [("other", True, "café"), ("other", True, "secret")] * len(ways))
    same(len(arrived), len(ways))
    same(sum(SOUND in body for body in arrived), 3)


def test_a_webrtc_call_is_guarded_as_it_opens_and_loud_after_that():
    asked = guard()
    with raises():
        client.realtime.calls.create(sdp="v=0", session=session("secret"))
    same((arrived, warnings), ([], []))
    client.realtime.calls.create(sdp="v=0")
    same((len(asked), arrived), (2, [b"v=0"]))
    warned("WebRTC")


async def test_a_form_is_guarded_in_aiohttp():
    asked = guard()
    async with aiohttp.ClientSession() as http:

        def form(text):
            return {"model": "m", "prompt": text, "file": io.BytesIO(SOUND)}

        await http.post(f"{URL}/audio/transcriptions", data=form("hi"))
        with raises():
            await http.post(f"{URL}/audio/transcriptions", data=aiohttp.FormData(form("secret")))
    same((len(asked), [SOUND in body for body in arrived]), (2, [True]))


def test_a_changed_prompt_is_sent_or_else_nothing_is():
    guard()
    hook("before_llm", lambda request: setattr(request, "prompt", "changed"))
    for send in AS_JSON:
        send("given")
    for send in AS_FORMS:
        with raises():
            send("given")
    same([b"changed" in body and b"given" not in body for body in arrived], [True] * len(AS_JSON))


def test_a_guards_settings_for_chats_stop_nothing():
    guard()
    hook("before_llm", lambda request: setattr(request, "max_tokens", 5))
    for send in AS_JSON + AS_FORMS:
        send("hi")
    same([b"max_tokens" in body for body in arrived], [False] * len(AS_JSON + AS_FORMS))


def test_a_form_that_we_cannot_read_is_loud():
    guard()
    headers = {"content-type": "multipart/form-data; boundary=b"}
    post("/audio/transcriptions", data=iter([b"--b--\r\n"]), headers=headers)
    warned("no guard could be asked")


def test_another_services_request_is_left_alone():
    asked = guard()
    post("/videos", data={"title": "secret"}, files={"file": SOUND})
    post("/models/churn:predict", json={"instances": [[1, 2]]})
    post("/moderations", json={"post": 7})
    same((asked, len(arrived)), ([], 3))


def test_websocket_client_is_loud_only_when_it_talks_to_a_model():
    guard()
    with servers.realtime() as server:
        for kind, expected in ("subscribe", 0), ("response.create", 1):
            socket = websocket.create_connection(f"ws://{server.at}/v1/realtime")
            socket.send(json.dumps({"type": kind}))
            socket.close()
            same(len(warnings), expected)
    warned("websocket-client")


run_all(globals())
