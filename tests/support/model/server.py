"""The server for every format, with its faults."""

import gzip
import json
import zlib

from otelhooks.testing.harness.chat import ScriptStream
from otelhooks.testing.harness.model import ScriptedModel, ScriptHandler
from tests.support.model import anthropic, bedrock, gemini, ollama, openai, responses

_FORMATS = (openai, responses, anthropic, gemini, bedrock, ollama)


class Model(ScriptedModel):
    """`env` points `openai` and `anthropic` at it, and `env_of_all` every client."""

    endpoints = tuple(endpoint for each in _FORMATS for endpoint in each.ENDPOINTS)

    def __init__(self):
        super().__init__(_Handler)
        self.stumbled = set()
        url = self.url
        self.env |= {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "none"}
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


class _Handler(ScriptHandler):
    def answer(self, endpoint, request, raw):
        is_signed = endpoint in bedrock.ENDPOINTS
        if is_signed and not bedrock.is_authorized(self.path, self.headers, raw):
            request.status = 403
            return self.send_failure(403, "the signature does not match")
        if self._is_busy(request.question, raw):
            request.status = 503
            return self.send_failure(503, "try again", {"Retry-After-Ms": "1"})
        return super().answer(endpoint, request, raw)

    def do_GET(self):
        """Retrieve one of the Responses. That is no new request to the model."""
        path, _, query = self.path.partition("?")
        for request in self.server.requests:
            if request.answer and path.endswith(f"/responses/resp_{request.answer.id}"):
                is_streamed = "stream=true" in query
                return self.send_reply(
                    request, responses.finished(request, request.answer, is_streamed)
                )
        return self.send_failure(404, "no such path")

    def _is_busy(self, question, raw):
        if "stumble" in question.prompt:
            self.server.stumbled ^= {(self.path, raw)}
            return (self.path, raw) in self.server.stumbled
        return "overloaded" in str(question.model)

    def send_reply(self, request, reply):
        prompt, is_stream = request.question.prompt, isinstance(reply, ScriptStream)
        compresses = "squeeze" in prompt and "gzip" in self.headers.get("Accept-Encoding", "")
        encoding = {"Content-Encoding": "gzip"} if compresses else {}
        if is_stream:
            chunks = [*(_gzipped(reply.frames) if compresses else reply.frames), b""]
            sent = chunks[: len(chunks) // 2] if "falter" in prompt else chunks
            self.send_chunks(sent, {"Content-Type": reply.content_type, **encoding})
        elif compresses:
            body = gzip.compress(json.dumps(reply).encode())
            self.send_body(200, body, {"Content-Type": "application/json", **encoding})
        else:
            super().send_reply(request, reply)


def _gzipped(frames):
    packer = zlib.compressobj(wbits=31)
    yield from (packer.compress(frame) + packer.flush(zlib.Z_SYNC_FLUSH) for frame in frames)
    yield packer.flush()
