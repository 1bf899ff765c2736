"""A scripted language model on loopback: Chat Completions and Responses, streamed or not.

"use NAME {json}" calls a tool, "refuse" gets HTTP 400, and anything else is echoed.
"""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from examples.scripted_model import completion


class Model(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.requests = []
        url = f"http://127.0.0.1:{self.server_port}/v1"
        self.env = {"OPENAI_BASE_URL": url, "OPENAI_API_BASE": url, "OPENAI_API_KEY": "none"}
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


def _answer(request):
    messages = request["messages"]
    asked_at = max(at for at, m in enumerate(messages) if m.get("role") == "user")
    prompt = str(messages[asked_at]["content"])
    results = [m.get("output") or m["content"] for m in messages[asked_at:] if _is_result(m)]
    if results:
        return "Result: " + "; ".join(map(str, results))
    calls = [(name, json.loads(args)) for name, args in re.findall(r"use (\w+) (\{.*?\})", prompt)]
    return None if "refuse" in prompt else (request.get("tools") and calls) or f"Echo: {prompt}"


def _is_result(message):
    return message.get("role") == "tool" or message.get("type") == "function_call_output"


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


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request.setdefault("messages", request.get("input"))
        self.server.requests.append(request)
        answer = _answer(request)
        if answer is None:
            return self._send(400, "application/json", '{"error": {"message": "private refusal"}}')
        whole = completion(request, answer)
        request["usage"] = whole["usage"]
        if request.get("stream"):
            events = [*map(json.dumps, _chunks(request, whole)), "[DONE]"]
            return self._send(200, "text/event-stream", "".join(f"data: {e}\n\n" for e in events))
        body = _response(whole) if "input" in request else whole
        return self._send(200, "application/json", json.dumps(body))

    def _send(self, status, kind, text):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass
