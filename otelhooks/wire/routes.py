"""Which HTTP requests and WebSockets go to a model, and in which format.

The path is not enough, since any service may have a `/messages` or a `/realtime`. The body must fit
too. A WebSocket behind a gateway may have any path, and is then recognised by its first message.
"""

import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import unquote

from otelhooks.wire import bodies
from otelhooks.wire.formats.answer import member
from otelhooks.wire.formats.chat import ChatCompletions, TextCompletions
from otelhooks.wire.formats.converse import Converse
from otelhooks.wire.formats.dialect import Dialect
from otelhooks.wire.formats.embeddings import Embeddings, GeminiEmbeddings, OllamaEmbeddings
from otelhooks.wire.formats.format import Format
from otelhooks.wire.formats.gemini import Gemini
from otelhooks.wire.formats.generic import MediaRequest, Opaque
from otelhooks.wire.formats.live import GeminiLive
from otelhooks.wire.formats.messages import AnthropicMessages
from otelhooks.wire.formats.ollama import OllamaChat, OllamaGenerate
from otelhooks.wire.formats.realtime import Realtime, ResponsesSocket
from otelhooks.wire.formats.responses import Responses


class Route(NamedTuple):
    """One kind of request to a model: how to recognise it, and its format."""

    path: str
    """A regular expression for the end of the path. Its group, if any, is the model's name."""
    keys: str
    """The keys that the body must have, separated by spaces. `|` separates alternatives."""
    format: Format
    provider: str | None = None
    has_answer: bool = True
    """False if we don't read the answer: the prompt is only counted or stored, or is for media."""

    def fits(self, path: str) -> bool:
        return bool(re.search(_at_end(self.path), path))

    def model_in(self, path: str) -> re.Match[str] | None:
        found = re.search(_at_end(self.path), path)
        return found if found and any(found.groups()) else None


_GOOGLE = "/(?:models|tunedModels|endpoints)/([^/:]+)(?::|%3A)"
_GOOGLE_MEDIA = "/models/((?:imagen|veo|lyria)[^/:]*)(?::|%3A)predict(?:LongRunning)?"
_BEDROCK = "/model/(.+)/"
_INVOKE = _BEDROCK + "invoke(?:-with-response-stream)?"
_VERTEX = _GOOGLE + "(?:rawPredict|streamRawPredict)"
_RESPONSES = "model|previous_response_id|input prompt|input conversation|input agent_reference"


def _media(path: str, keys: str, provider: str | None = None) -> Route:
    return Route(path, keys, MediaRequest(), provider, has_answer=False)


WEBRTC_CALL = _media("/realtime/calls|/live/sessions", "sdp|session transport")
"""The request that opens a WebRTC call. What is said in the call doesn't go through HTTP."""
_MAY_BE_FORMS = (
    WEBRTC_CALL,
    _media("/images/(?:generations|edits|variations)", "prompt|image"),
    _media("/v1/videos(?:/edits|/extensions|/[^/]+/remix)?", "prompt"),
    _media("/audio/(?:transcriptions|translations)", "file|model"),
)

_ROUTES = (
    Route("/chat/completions", "messages", ChatCompletions()),
    Route("/completions", "model prompt", TextCompletions()),
    Route("/deployments/[^/]+/completions", "prompt", TextCompletions()),
    Route("/responses(?:/compact)?", _RESPONSES, Responses()),
    Route("/responses/input_tokens", "input", Responses(), has_answer=False),
    Route("/messages", "model messages", AnthropicMessages()),
    Route("/messages/count_tokens", "messages", AnthropicMessages(), has_answer=False),
    Route("/api/chat", "model messages", OllamaChat()),
    Route("/api/generate", "model prompt", OllamaGenerate()),
    Route("/api/embed(?:dings)?", "model input|model prompt", OllamaEmbeddings()),
    Route("/embeddings", "model input", Embeddings()),
    Route("/deployments/[^/]+/embeddings", "input", Embeddings()),
    Route(_GOOGLE + "(?:generateContent|streamGenerateContent)", "", Gemini()),
    Route(_GOOGLE + "countTokens", "", Gemini(), has_answer=False),
    Route("/cachedContents", "model contents", Gemini(), has_answer=False),
    Route(_GOOGLE + "(?:embedContent|batchEmbedContents)", "", GeminiEmbeddings()),
    Route("/models/([^/:]*embedding[^/:]*):predict", "instances", GeminiEmbeddings()),
    Route(
        "/models/count-tokens:rawPredict", "messages", AnthropicMessages(), "gcp.vertex_ai", False
    ),
    Route(_VERTEX, "anthropic_version messages", AnthropicMessages(), "gcp.vertex_ai"),
    Route(_VERTEX, "messages", ChatCompletions(), "gcp.vertex_ai"),
    Route(_BEDROCK + "converse(?:-stream)?", "", Converse()),
    Route(_BEDROCK + "count-tokens", "input", Converse(), has_answer=False),
    Route(_INVOKE, "anthropic_version messages", AnthropicMessages(), "aws.bedrock"),
    Route("/model/(.*embed.*)/invoke", "inputText|texts", Embeddings(), "aws.bedrock"),
    Route(_INVOKE, "prompt|messages|message|inputText", Opaque(), "aws.bedrock"),
    Route("/interactions", "model input|agent input", Opaque(), "gcp.gemini"),
    Route("/decisions", "model input", Opaque()),
    *_MAY_BE_FORMS,
    _media("/audio/speech|/moderations", "input"),
    _media("/realtime/(?:client_secrets|calls/[^/]+/accept)", "session|instructions"),
    _media(_GOOGLE_MEDIA, "instances", "gcp.gemini"),
    _media(_INVOKE, "taskType|text_prompts", "aws.bedrock"),
)
FETCH = Route("/responses/([^/]+)(?:/cancel)?", "", Responses())
"""A request for the answer to an earlier one. Its group is that answer's id."""

_GOOGLE_BATCH = _GOOGLE + "(?:batchGenerateContent|asyncBatchEmbedContent)"
BATCH = Route(_GOOGLE_BATCH + "|/batches|/batchPredictionJobs|/model-invocation-job", "", Opaque())
BATCH_FILE = Route("/files", "", Opaque())
BATCH_RESULTS = Route(
    "/messages/batches/[^/]+/results|/files/file[-_][^/]+/content"
    "|/v1[a-z0-9]*/(?:batches(?:/[^/]+)?|files/[^/]+(?::|%3A)download)",
    "",
    Opaque(),
)
_OF_BATCHES = (BATCH, BATCH_FILE, BATCH_RESULTS)

_HOSTS = {
    "api.anthropic.com": "anthropic",
    "api.deepseek.com": "deepseek",
    "api.groq.com": "groq",
    "api.mistral.ai": "mistral_ai",
    "api.perplexity.ai": "perplexity",
    "api.x.ai": "x_ai",
    "generativelanguage.googleapis.com": "gcp.gemini",
    "aiplatform.googleapis.com": "gcp.vertex_ai",
    ".azure.com": "azure.ai.openai",
    ".amazonaws.com": "aws.bedrock",
    ".api.aws": "aws.bedrock",
}


def _at_end(pattern: str) -> str:
    return f"(?:{pattern})/?$"


def _any_of(*routes: Route) -> Callable[[str], object]:
    return re.compile(_at_end("|".join(route.path for route in routes))).search


may_be_a_batch = _any_of(*_OF_BATCHES)
may_take_a_form = _any_of(*_MAY_BE_FORMS)
may_go_to_a_model = lru_cache(maxsize=256)(_any_of(*_ROUTES, FETCH, *_OF_BATCHES))
"""Tests a path. It runs for every HTTP request, so it must be quick to say no."""


def route_of(path: str, members: Mapping[str, Any]) -> Route | None:
    for route in _ROUTES:
        fits = any(all(key in members for key in keys.split()) for keys in route.keys.split("|"))
        if fits and route.fits(path):
            return route
    return None


def name_in(route: Route, path: str) -> str | None:
    """The name of the model in `path`, or for `FETCH` the id of the answer."""
    found = route.model_in(path)
    return found and unquote(found[1])


def provider_at(host: str) -> str | None:
    return next((name for ending, name in _HOSTS.items() if host.endswith(ending)), None)


# WebSockets.

_GEMINI_SOCKET = "BidiGenerateContent"
_UNREADABLE_SOCKET = "BidiGenerateMusic|/v1[a-z0-9]*/interactions/live$"
_RESPONSES_SOCKET = "/responses/?$"
_REALTIME_SOCKET = "/realtime(?:/translations)?/?$|/live/sessions(?:/[^/]+/(?:attach|fork))?/?$"
_OPENAI_MESSAGE_TYPES = (
    *("response.", "content_part_buffer.", "conversation.item.", "input_audio_buffer."),
    *("session.", "transcription_session.", "decision."),
)

socket_may_go_to_a_model = re.compile(
    "|".join((_GEMINI_SOCKET, _UNREADABLE_SOCKET, _RESPONSES_SOCKET, _REALTIME_SOCKET))
).search
"""Tests a WebSocket's path."""
_may_open_a_session = re.compile(rb'"(?:setup"|session\.|response\.create")').search


def dialect_of(path: str, body: bytes) -> Dialect | None:
    """A WebSocket's protocol, from its path and one message. None if that is not a model's."""
    if _GEMINI_SOCKET in path:
        return GeminiLive()
    if re.search(_UNREADABLE_SOCKET, path):
        return Dialect()
    if not (socket_may_go_to_a_model(path) or _may_open_a_session(body)):
        return None
    if (message := bodies.parsed_or_none(body)) is None:
        return None
    kind, session = str(message.get("type")), member(message, "session")
    if socket_may_go_to_a_model(path) and kind.startswith(_OPENAI_MESSAGE_TYPES):
        return ResponsesSocket() if re.search(_RESPONSES_SOCKET, path) else Realtime()
    if kind == "response.create" and {"model", "input"} <= message.keys():
        return ResponsesSocket()
    is_realtime = session.get("object") == "realtime.session" or session.get("type") == "realtime"
    if is_realtime or (kind == "session.update" and "instructions" in session):
        return Realtime()
    setup = member(message, "setup") if len(message) == 1 else {}
    has_settings = "model" in setup and setup.keys() & {"generationConfig", "systemInstruction"}
    is_gemini = has_settings or re.search("models/|gemini", str(setup.get("model")))
    return GeminiLive() if is_gemini else None
