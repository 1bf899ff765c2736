"""Batches, through each provider's client. A loopback server notes what arrives."""

import json
import threading
from contextlib import contextmanager
from email import message_from_bytes
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

import anthropic
import openai
from cases import change, chats, deny, heard, hook, raises, run_all, same, warned
from google import genai

TEXTS = ["fine", "a secret"]
PICTURE = b"\x89PNG\r\n{\xff\n" * 9999
arrived, _numbers = [], count()


def results(path):
    """What each provider has for a batch that is done."""
    if "picture" in path:
        return PICTURE
    if path.endswith("/results"):
        usage = {"input_tokens": 70, "output_tokens": 9}
        message = {"model": "m", "stop_reason": "end_turn", "usage": usage}
        messages = [{**message, "content": [{"type": "text", "text": text}]} for text in TEXTS]
        rows = [{"result": {"type": "succeeded", "message": each}} for each in messages]
    elif path.endswith("/content"):
        body = {"object": "chat.completion", "model": "m"}
        body["usage"] = {"prompt_tokens": 70, "completion_tokens": 9}
        choices = [{"finish_reason": "stop", "message": {"content": text}} for text in TEXTS]
        rows = [{"response": {"body": {**body, "choices": [each]}}} for each in choices]
    elif "/messages/" in path:
        return json.dumps({"id": "b", "results_url": f"{URL}{path}/results"}).encode()
    else:
        usage = {"usageMetadata": {"promptTokenCount": 70, "candidatesTokenCount": 9}}
        said = [{"finishReason": "STOP", "content": {"parts": [{"text": text}]}} for text in TEXTS]
        rows = [{"response": {"candidates": [each], **usage}} for each in said]
        output = {"inlinedResponses": {"inlinedResponses": rows}}
        record = {"name": path, "metadata": {"output": output}, "response": output}
        return json.dumps(record, indent=2).encode()
    return "\n".join(json.dumps({"custom_id": "c", **row}) for row in rows).encode()


class Provider(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path.endswith("/files"):
            head = f"Content-Type: {self.headers['Content-Type']}\r\n\r\n".encode()
            file = next(
                part for part in message_from_bytes(head + body).walk() if part.get_filename()
            )
            body = file.get_payload(decode=True)
        arrived.append(body)
        self.reply(json.dumps({"id": f"file-{next(_numbers)}", "name": "batches/b"}).encode())

    def do_GET(self):
        self.reply(results(self.path))

    def reply(self, body):
        self.send_response(200)
        is_a_file = self.path.endswith(("/results", "/content"))
        self.send_header("Content-Type", "application/" + ("binary" if is_a_file else "json"))
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


server = ThreadingHTTPServer(("127.0.0.1", 0), Provider)
threading.Thread(target=server.serve_forever, daemon=True).start()
URL = f"http://127.0.0.1:{server.server_port}"
claude = anthropic.Anthropic(base_url=URL, api_key="none")
gpt = openai.OpenAI(base_url=f"{URL}/v1", api_key="none")
gemini = genai.Client(api_key="none", http_options={"base_url": URL})


def asking(prompt):
    return {"model": "m", "max_tokens": 9, "messages": [{"role": "user", "content": prompt}]}


def file_of(prompts):
    lines = [{"custom_id": p, "url": "/v1/chat/completions", "body": asking(p)} for p in prompts]
    return "batch.jsonl", "\n".join(map(json.dumps, lines)).encode()


def start(file_id):
    gpt.batches.create(input_file_id=file_id, endpoint="/v1/x", completion_window="24h")


class Anthropic:
    def submit(*prompts):
        claude.messages.batches.create(
            requests=[{"custom_id": "c", "params": asking(each)} for each in prompts]
        )
        requests = json.loads(arrived[0])["requests"]
        return [each["params"]["messages"][0]["content"] for each in requests]

    def fetch(number):
        rows = claude.messages.batches.results(f"b{number}")
        return [row.result.message.content[0].text for row in rows]


class OpenAI:
    def submit(*prompts):
        start(gpt.files.create(file=file_of(prompts), purpose="batch").id)
        lines = map(json.loads, arrived[0].splitlines())
        return [each["body"]["messages"][0]["content"] for each in lines]

    def fetch(number):
        rows = map(json.loads, gpt.files.content(f"file-{number}").text.splitlines())
        return [row["response"]["body"]["choices"][0]["message"]["content"] for row in rows]


class Gemini:
    def submit(*prompts):
        gemini.batches.create(model="m", src=[{"contents": each} for each in prompts])
        requests = json.loads(arrived[0])["batch"]["inputConfig"]["requests"]["requests"]
        return [each["request"]["contents"][0]["parts"][0]["text"] for each in requests]

    def fetch(number):
        rows = gemini.batches.get(name=f"batches/b{number}").dest.inlined_responses
        return [row.response.text for row in rows]


@contextmanager
def nothing_arrives():
    arrived.clear()
    with raises():
        yield
    same(arrived, [])


def cases_of(provider):
    def one_denied_request_stops_the_batch():
        hook("before_llm", lambda request: request.prompt != "private")
        with nothing_arrives():
            provider.submit("hi", "private")

    def the_guards_changes_are_what_arrives():
        arrived.clear()
        models = heard("before_llm", "model")
        change("before_llm", "prompt", str.upper)
        same(provider.submit("one", "two"), ["ONE", "TWO"])
        same((models, chats()), (["m", "m"], []))

    def tokens_count_the_first_time_that_they_are_fetched():
        number = next(_numbers)
        same([provider.fetch(number) for _ in range(2)], [TEXTS] * 2)
        same(chats(), [("allow", 70, 9)] * 2 + [("allow", None, None)] * 2)

    def a_denied_answer_is_never_read_and_all_tokens_count():
        hook("after_llm", lambda answer: answer.response != "fine")
        with raises():
            provider.fetch(next(_numbers))
        same(chats(), [("deny", 70, 9), ("allow", 70, 9)])

    def answers_can_be_rewritten():
        change("after_llm", "response", lambda text: text.replace("secret", "word"))
        same(provider.fetch(next(_numbers)), ["fine", "a word"])

    cases = dict(locals())
    return {f"test_{k} {provider.__name__}": v for k, v in cases.items() if k != "provider"}


async def test_an_async_clients_upload_is_guarded():
    deny("before_llm")
    async with openai.AsyncOpenAI(base_url=f"{URL}/v1", api_key="none") as client:
        with nothing_arrives():
            await client.files.create(file=file_of(["hi"]), purpose="batch")


def test_a_change_that_has_no_place_is_refused():
    change("before_llm", "model", lambda _: "small")
    with nothing_arrives():
        Gemini.submit("hi")


def test_requests_that_this_process_never_saw_are_said_to_be_unguarded():
    deny("before_llm")
    start("file-from-elsewhere")
    warned("has not uploaded")
    gemini.batches.create(model="m", src="files/from-elsewhere")
    warned("the provider's storage")


def test_other_files_are_left_alone():
    deny("before_llm")
    deny("after_llm")
    arrived.clear()
    gpt.files.create(file=file_of(["hi"]), purpose="user_data")
    same(arrived, [file_of(["hi"])[1]])
    same(gpt.files.content("file-picture").content, PICTURE)


run_all(globals() | cases_of(Anthropic) | cases_of(OpenAI) | cases_of(Gemini))
