"""A scripted language model on loopback: Chat Completions, Responses and Anthropic's Messages.

"use NAME {json}" calls a tool, "say TEXT" gets that text, "refuse" gets HTTP 400, and anything else
is echoed.
"""

import json
import re
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from examples.scripted_model import completion

_CALL = re.compile(r"use (\w+) (\{.*?\})")


class Model(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.requests = []
        url = f"http://127.0.0.1:{self.server_port}/v1"
        self.env = {"OPENAI_BASE_URL": url, "OPENAI_API_BASE": url, "OPENAI_API_KEY": "none"}
        self.env |= {"ANTHROPIC_BASE_URL": url.removesuffix("/v1"), "ANTHROPIC_API_KEY": "none"}
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def tokens(self):
        """What it has charged for: input and output."""
        usages = [request["usage"] for request in self.requests if "usage" in request]
        return tuple(sum(u[key] for u in usages) for key in ("prompt_tokens", "completion_tokens"))

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


def _answer(request):
    messages = request["messages"]
    said = {at: _text(m["content"]) for at, m in enumerate(messages) if m.get("role") == "user"}
    # Frameworks add words of their own after a tool's result, as if they were the user's.
    asked_at = max(said, key=lambda at: (bool(_CALL.search(said[at])), at))
    if not any(map(_results, messages[max(said) - 1 :])):
        asked_at = max(said)
    if results := [result for message in messages[asked_at:] for result in _results(message)]:
        return "Result: " + "; ".join(results)
    prompt, tools = said[asked_at], [t.get("function", t) for t in request.get("tools") or ()]
    full_names = {tool.get("name", "").rpartition("__")[2]: tool.get("name") for tool in tools}
    calls = [(full_names.get(name, name), json.loads(args)) for name, args in _CALL.findall(prompt)]
    if prompt.startswith("say "):
        return prompt.removeprefix("say ")
    return None if "refuse" in prompt else (tools and calls) or f"Echo: {prompt}"


def _text(content):
    is_listed = isinstance(content, list)
    return "".join(part.get("text", "") for part in content) if is_listed else str(content)


def _results(message):
    if message.get("role") == "tool" or message.get("type", "").endswith("_output"):
        return [_text(message.get("output") or message.get("content"))]
    parts = message["content"] if isinstance(message.get("content"), list) else []
    return [_text(part["content"]) for part in parts if part.get("type") == "tool_result"]


def _chunks(request, whole):
    choice, head = whole["choices"][0], {**whole, "object": "chat.completion.chunk", "usage": None}
    message = choice["message"]
    deltas = [{"content": word} for word in re.findall(r"\S+\s*", message["content"] or "")]
    calls = enumerate(message.get("tool_calls", ()))
    deltas += [{"tool_calls": [{**call, "index": index}]} for index, call in calls]
    for delta in deltas:
        yield {**head, "choices": [{"index": 0, "delta": {"role": "assistant", **delta}}]}
    last = {"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}
    yield {**head, "choices": [last]}
    if request.get("stream_options", {}).get("include_usage"):
        yield {**head, "choices": [], "usage": whole["usage"]}


def _response(whole):
    message, usage = whole["choices"][0]["message"], whole["usage"]
    text = {"type": "output_text", "text": message["content"], "annotations": []}
    said = {
        "type": "message",
        "id": "m",
        "role": "assistant",
        "status": "completed",
        "content": [text],
    }
    calls = [
        {"type": "function_call", "id": call["id"], "call_id": call["id"], **call["function"]}
        for call in message.get("tool_calls", ())
    ]
    counts = {"input_tokens": usage["prompt_tokens"], "output_tokens": usage["completion_tokens"]}
    return {
        "id": whole["id"],
        "object": "response",
        "created_at": 0,
        "model": whole["model"],
        "status": "completed",
        "output": calls or [said],
        "usage": {**counts, "total_tokens": usage["total_tokens"]},
    }


def _response_events(whole):
    response = _response(whole)
    yield {"type": "response.created", "response": {**response, "output": [], "usage": None}}
    for index, item in enumerate(response["output"]):
        at = {"output_index": index, "item_id": item["id"], "content_index": 0}
        yield {"type": "response.output_item.added", "item": item, **at}
        for part in item.get("content", ()):
            yield {"type": "response.output_text.delta", "delta": part["text"], **at}
        yield {"type": "response.output_item.done", "item": item, **at}
    yield {"type": "response.completed", "response": response}


def _message(whole):
    """Five of its input tokens come from the cache."""
    said, usage = whole["choices"][0]["message"], whole["usage"]
    calls = [(call["id"], *call["function"].values()) for call in said.get("tool_calls", ())]
    uses = [{"type": "tool_use", "id": i, "name": n, "input": json.loads(a)} for i, n, a in calls]
    counts = {"input_tokens": usage["prompt_tokens"] - 5, "cache_read_input_tokens": 5}
    return {
        "id": whole["id"],
        "type": "message",
        "role": "assistant",
        "model": whole["model"],
        "content": uses or [{"type": "text", "text": said["content"]}],
        "stop_reason": "tool_use" if uses else "end_turn",
        "usage": {**counts, "output_tokens": usage["completion_tokens"]},
    }


def _message_events(whole):
    message = _message(whole)
    so_far = {"content": [], "stop_reason": None, "usage": {**message["usage"], "output_tokens": 1}}
    yield {"type": "message_start", "message": {**message, **so_far}}
    for index, block in enumerate(message["content"]):
        if block["type"] == "text":
            empty, delta = {"text": ""}, {"type": "text_delta", "text": block["text"]}
        else:
            empty = {"input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    ending = {"stop_reason": message["stop_reason"]}
    usage = {"output_tokens": message["usage"]["output_tokens"]}
    yield {"type": "message_delta", "delta": ending, "usage": usage}
    yield {"type": "message_stop"}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        api = self.path.partition("?")[0].rpartition("/")[2]
        said = request.get("messages") or request["input"]
        request["messages"] = [{"role": "user", "content": said}] if isinstance(said, str) else said
        self.server.requests.append(request)
        answer = _answer(request)
        if answer is None:
            return self._send(400, "application/json", '{"error": {"message": "private refusal"}}')
        whole = {**completion(request, answer), "id": uuid.uuid4().hex}
        request["usage"] = whole["usage"]
        if not request.get("stream"):
            convert = {"responses": _response, "messages": _message}.get(api, dict)
            return self._send(200, "application/json", json.dumps(convert(whole)))
        if api == "completions":
            lines = [f"data: {e}" for e in (*map(json.dumps, _chunks(request, whole)), "[DONE]")]
        else:
            events = _message_events(whole) if api == "messages" else _response_events(whole)
            lines = [f"event: {e['type']}\ndata: {json.dumps(e)}" for e in events]
        return self._stream([f"{line}\n\n".encode() for line in lines])

    def _stream(self, events):
        """As a real model does: of no known length, with each event in a chunk of its own."""
        self.protocol_version = "HTTP/1.1"
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(b"".join(b"%x\r\n%s\r\n" % (len(e), e) for e in (*events, b"")))

    def _send(self, status, kind, text):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass
