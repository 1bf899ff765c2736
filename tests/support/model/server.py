"""The HTTP server, and its record of what arrived."""

import gzip
import json
import re
import threading
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

from tests.support.model import anthropic, bedrock, gemini, ollama, openai, responses, script
from tests.support.model.wire import Stream

_FORMATS = (openai, responses, anthropic, gemini, bedrock, ollama)
_ENDPOINTS = [endpoint for each in _FORMATS for endpoint in each.ENDPOINTS]


class Request(dict):
    """A request's body, with the `usage` that it was charged, and `input` also as `messages`.

    `path` and `body` are as they arrived, `question` is what the script read in them, and `status`
    is the answer's.
    """

    def __init__(self, path, body, question):
        super().__init__(body)
        self.pop("usage", None)  # OpenRouter has a setting of this name.
        self.path, self.body, self.question = path, body, question
        self.status, self.answer = 200, None
        if (said := body.get("input")) and "messages" not in body:
            self["messages"] = (
                [{"role": "user", "content": said}] if isinstance(said, str) else said
            )


class Model(ThreadingHTTPServer):
    """`env` points `openai` and `anthropic` at it, and `env_of_all` every client."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.requests = []
        self.stumbled = set()
        self.url = url = f"http://127.0.0.1:{self.server_port}"
        self.env = dict.fromkeys(("OPENAI_BASE_URL", "OPENAI_API_BASE"), f"{url}/v1")
        self.env |= {"ANTHROPIC_BASE_URL": url}
        self.env |= dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY"), "none")
        # Not in `env`, since some frameworks choose their provider by the variables that are set.
        self.env_of_all = self.env | {
            "ANTHROPIC_API_BASE": url,
            "ANTHROPIC_API_URL": url,
            "ANTHROPIC_BEDROCK_BASE_URL": url,
            "ANTHROPIC_VERTEX_BASE_URL": f"{url}/v1",
            "AWS_ACCESS_KEY_ID": "none",
            "AWS_BEDROCK_RUNTIME_ENDPOINT": url,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_ENDPOINT_URL": url,
            "AWS_REGION": "us-east-1",
            "AWS_SECRET_ACCESS_KEY": bedrock.SECRET,
            "GEMINI_API_BASE": f"{url}/v1beta",
            "GEMINI_API_KEY": "none",
            "GOOGLE_GEMINI_BASE_URL": url,
            "GOOGLE_VERTEX_BASE_URL": url,
            "OLLAMA_API_BASE": url,
            "OLLAMA_HOST": url,
        }
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def tokens(self):
        """What it has charged for: input and output."""
        usages = [request["usage"] for request in self.requests if "usage" in request]
        return tuple(sum(u[key] for u in usages) for key in ("prompt_tokens", "completion_tokens"))

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    compresses = falters = False

    def do_POST(self):
        raw, path = self._read_body(), self.path.partition("?")[0]
        matches = ((each, re.search(f"{each.path}$", unquote(path))) for each in _ENDPOINTS)
        endpoint, match = next((pair for pair in matches if pair[1]), (None, None))
        if endpoint is None:
            return self._fail(404, "no such path")
        body = json.loads(raw)
        model = match[1] if match.groups() else body.get("model")
        request = Request(self.path, body, endpoint.read(body, model))
        self.server.requests.append(request)
        answer = script.answer(request.question)
        if endpoint in bedrock.ENDPOINTS and not bedrock.is_authorized(
            self.path, self.headers, raw
        ):
            request.status = 403
            return self._fail(403, "the signature does not match")
        if self._is_busy(request.question, raw):
            request.status = 503
            return self._fail(503, "try again")
        if answer is None:
            request.status = 400
            return self._fail(400, "private refusal")
        request.answer = answer
        if endpoint.charges:
            output_tokens = answer.output_tokens if "output" in endpoint.charges else 0
            request["usage"] = openai.usage(answer.input_tokens, output_tokens)
        return self._reply(request, endpoint.write(request, answer))

    def do_GET(self):
        """Retrieve one of the Responses. That is no new request to the model."""
        path, _, query = self.path.partition("?")
        for request in self.server.requests:
            if request.answer and path.endswith(f"/responses/resp_{request.answer.id}"):
                is_streamed = "stream=true" in query
                return self._reply(
                    request, responses.finished(request, request.answer, is_streamed)
                )
        return self._fail(404, "no such path")

    def _read_body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while not chunks or chunks[-1]:
            size = int(self.rfile.readline(), 16)
            chunks.append(self.rfile.read(size + 2)[:size])
        return b"".join(chunks)

    def _is_busy(self, question, raw):
        if "stumble" in question.prompt:
            self.server.stumbled ^= {(self.path, raw)}
            return (self.path, raw) in self.server.stumbled
        return "overloaded" in str(question.model)

    def _fail(self, status, message):
        body = {"error": {"code": status, "message": message}, "message": message}
        self._send(status, body, {"Retry-After-Ms": "1"} if status == 503 else {})

    def _reply(self, request, reply):
        accepts_gzip = "gzip" in self.headers.get("Accept-Encoding", "")
        self.compresses = accepts_gzip and "squeeze" in request.question.prompt
        self.falters = "falter" in request.question.prompt
        return self._stream(reply) if isinstance(reply, Stream) else self._send(200, reply, {})

    def _send(self, status, value, headers):
        body = json.dumps(value).encode()
        if self.compresses:
            body = gzip.compress(body)
        self._begin(status, "application/json", {**headers, "Content-Length": len(body)})
        self.wfile.write(body)

    def _stream(self, stream):
        """As a real model does: of no known length, with each event in a chunk of its own."""
        self.protocol_version = "HTTP/1.1"
        headers = {"Transfer-Encoding": "chunked", "Connection": "close"}
        self._begin(200, stream.content_type, headers)
        frames = _gzipped(stream.frames) if self.compresses else stream.frames
        chunks = [b"%x\r\n%s\r\n" % (len(frame), frame) for frame in (*frames, b"")]
        self.wfile.write(b"".join(chunks[: len(chunks) // 2] if self.falters else chunks))

    def _begin(self, status, content_type, headers):
        self.send_response(status)
        encoding = {"Content-Encoding": "gzip"} if self.compresses else {}
        for name, value in {"Content-Type": content_type, **encoding, **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()

    def log_message(self, *_):
        pass


def _gzipped(frames):
    packer = zlib.compressobj(wbits=31)
    yield from (packer.compress(frame) + packer.flush(zlib.Z_SYNC_FLUSH) for frame in frames)
    yield packer.flush()
