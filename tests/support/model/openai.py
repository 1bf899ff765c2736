"""Text completions and embeddings, beside the harness's Chat Completions."""

import base64
import struct

from otelhooks.testing.harness.chat import completion, streamed
from otelhooks.testing.harness.model import CHAT, ScriptEndpoint
from tests.support.model.wire import VECTOR, listed, plain_question


def _read_text(body, model):
    return plain_question(model, *listed(body["prompt"]))._replace(choices=body.get("n") or 1)


def _text(request, answer):
    def piece(index, text, finish_reason=None):
        return {"index": index, "text": text, "logprobs": None, "finish_reason": finish_reason}

    numbered = list(enumerate(answer.choices))
    whole = completion(answer, "text_completion", [piece(i, c.text, "stop") for i, c in numbered])
    if not request.body.get("stream"):
        return whole
    pieces = [[*(piece(i, w) for w in c.words()), piece(i, "", "stop")] for i, c in numbered]
    return streamed(request, whole, pieces)


def read_input(body, model):
    return plain_question(model, *listed(body["input"]))


def _embeddings(request, answer):
    vector = VECTOR
    if request.body.get("encoding_format") == "base64":
        vector = base64.b64encode(struct.pack(f"<{len(VECTOR)}f", *VECTOR)).decode()
    indexes = range(len(request.question.turns))
    data = [{"object": "embedding", "index": index, "embedding": vector} for index in indexes]
    counts = dict.fromkeys(("prompt_tokens", "total_tokens"), answer.input_tokens)
    return {"object": "list", "model": answer.model, "data": data, "usage": counts}


ENDPOINTS = [
    CHAT,
    ScriptEndpoint("/completions", _read_text, _text),
    ScriptEndpoint("(?<!/api)/embeddings", read_input, _embeddings, charges="input"),
]
