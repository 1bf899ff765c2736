"""A scripted language model on loopback, and its record of what arrived."""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple
from urllib.parse import unquote

from otelhooks.testing.harness import script
from otelhooks.testing.harness.chat import Json, ScriptStream, read_messages, usage, write_chat
from otelhooks.testing.harness.loopback import LoopbackHandler, LoopbackServer
from otelhooks.testing.harness.script import ScriptAnswer, ScriptQuestion


class ScriptRequest(dict[str, Any]):
    """A request's body, with the `usage` that it was charged, and `input` also as `messages`.

    `path` and `body` are as they arrived, `question` is what the script read in them, and `status`
    is the answer's.
    """

    def __init__(self, path: str, body: Json, question: ScriptQuestion) -> None:
        super().__init__(body)
        self.pop("usage", None)  # OpenRouter has a setting of this name.
        self.path, self.body, self.question = path, body, question
        self.status = 200
        self.answer: ScriptAnswer | None = None
        if (said := body.get("input")) and "messages" not in body:
            self["messages"] = (
                [{"role": "user", "content": said}] if isinstance(said, str) else said
            )


class ScriptEndpoint(NamedTuple):
    path: str
    """A pattern for the end of the path. Its group, if it has one, is the model's name."""
    read: Callable[[Json, str], ScriptQuestion]
    """Takes the body and the model's name."""
    write: Callable[[ScriptRequest, ScriptAnswer], Json | ScriptStream]
    charges: str = "input output"
    """The kinds of token that it counts."""


CHAT = ScriptEndpoint("/chat/completions", read_messages, write_chat)


class ScriptHandler(LoopbackHandler):
    server: "ScriptedModel"

    def do_POST(self) -> None:
        raw, path = self.read_body(), unquote(self.path.partition("?")[0])
        for endpoint in self.server.endpoints:
            if match := re.search(f"{endpoint.path}$", path):
                body = json.loads(raw)
                model = match[1] if match.groups() else body.get("model")
                request = ScriptRequest(self.path, body, endpoint.read(body, model))
                self.server.requests.append(request)
                return self.answer(endpoint, request, raw)
        return self.send_failure(404, "no such path")

    def answer(self, endpoint: ScriptEndpoint, request: ScriptRequest, raw: bytes) -> None:
        request.answer = answer = script.answer(request.question)
        if answer is None:
            request.status = 400
            return self.send_failure(400, "private refusal")
        if endpoint.charges:
            output_tokens = answer.output_tokens if "output" in endpoint.charges else 0
            request["usage"] = usage(answer.input_tokens, output_tokens)
        return self.send_reply(request, endpoint.write(request, answer))

    def send_reply(self, request: ScriptRequest, reply: Json | ScriptStream) -> None:
        if isinstance(reply, ScriptStream):
            self.send_chunks([*reply.frames, b""], {"Content-Type": reply.content_type})
        else:
            self.send_body(200, json.dumps(reply).encode(), {"Content-Type": "application/json"})

    def send_chunks(self, chunks: Iterable[bytes], headers: Json) -> None:
        """Stream as a real model does, with no length given. An empty chunk ends the body."""
        self.protocol_version = "HTTP/1.1"
        self.send_head(200, {**headers, "Transfer-Encoding": "chunked", "Connection": "close"})
        self.wfile.write(b"".join(b"%x\r\n%s\r\n" % (len(chunk), chunk) for chunk in chunks))

    def send_failure(self, status: int, message: str, headers: Json | None = None) -> None:
        body = json.dumps({"error": {"code": status, "message": message}, "message": message})
        self.send_body(
            status, body.encode(), {"Content-Type": "application/json", **(headers or {})}
        )


class ScriptedModel(LoopbackServer):
    """Answers as `script.py` says. Use it in a `with` statement. `env` points `openai` at it."""

    endpoints: Sequence[ScriptEndpoint] = (CHAT,)

    def __init__(self, handler: type[ScriptHandler] = ScriptHandler) -> None:
        super().__init__(handler)
        self.requests: list[ScriptRequest] = []
        self.env = dict.fromkeys(("OPENAI_BASE_URL", "OPENAI_API_BASE"), f"{self.url}/v1")
        self.env["OPENAI_API_KEY"] = "none"
        self.start()

    def tokens(self) -> tuple[int, int]:
        """What it has charged for: input and output."""
        usages = [request["usage"] for request in self.requests if "usage" in request]
        return sum(u["prompt_tokens"] for u in usages), sum(u["completion_tokens"] for u in usages)
