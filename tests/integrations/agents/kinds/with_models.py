"""Text and embedding models, and chat models with no client that we read."""

import asyncio

import pydantic_ai
from cases import deny, hook, raises, ran, run_all, same
from langchain_core.embeddings import Embeddings
from langchain_core.language_models import LLM, FakeListChatModel
from langchain_core.outputs import GenerationChunk
from langchain_ollama import OllamaEmbeddings, OllamaLLM
from langchain_openai import OpenAI, OpenAIEmbeddings
from pydantic_ai.embeddings import TestEmbeddingModel
from pydantic_ai.models.test import TestModel
from pydantic_ai.models.wrapper import WrapperModel

from otelhooks import HookDenied


class Text(LLM):
    _llm_type = "text"

    def _call(self, prompt, stop=None, run_manager=None, **_):
        return ran.append("called") or prompt.upper()

    def _stream(self, prompt, stop=None, run_manager=None, **_):
        ran.append("called")
        yield from (GenerationChunk(text=letter) for letter in prompt.upper())


class Vectors(Embeddings):
    def embed_documents(self, texts):
        return ran.append("called") or [[1.0] for _ in texts]

    def embed_query(self, text):
        return self.embed_documents([text])[0]


class Native(FakeListChatModel):
    def _stream_chat_model_events(self, messages, **_):
        ran.append("called")
        block = {"type": "text", "text": "HI"}
        yield {"event": "message-start", "role": "ai", "id": "1"}
        yield {"event": "content-block-start", "index": 0, "content": block}
        yield {"event": "content-block-finish", "index": 0, "content": block}
        yield {"event": "message-finish"}


class Remote(WrapperModel):
    async def request(self, *args):
        return ran.append("called") or pydantic_ai.ModelResponse([pydantic_ai.TextPart("HI")])


ANSWERING = [
    lambda: Text().invoke("hi"),
    lambda: asyncio.run(Text().ainvoke("hi")),
    lambda: list(Text().stream("hi")),
    lambda: Native(responses=[]).stream_events("hi", version="v3").output,
    lambda: pydantic_ai.Agent(Remote(TestModel())).run_sync("hi"),
]
EMBEDDING = [
    lambda: Vectors().embed_query("hi"),
    lambda: asyncio.run(Vectors().aembed_documents(["hi"])),
    lambda: pydantic_ai.Embedder(TestEmbeddingModel()).embed_query_sync("hi"),
]


def test_a_denied_request_never_reaches_the_model():
    deny("before_llm")
    for call in (*ANSWERING, *EMBEDDING):
        with raises(HookDenied):
            call()
    same(ran, [])


def test_an_after_guard_sees_each_answer_once():
    seen = []
    hook("after_llm", lambda answer: seen.append(answer.response))
    for call in ANSWERING:
        call()
    same(seen, ["HI"] * len(ANSWERING))


def test_a_model_with_a_client_that_we_read_is_asked_about_once_from_its_first_call():
    hook("before_llm", lambda request: ran.append(request.operation))
    OpenAI(model="scripted").invoke("hi")
    list(OllamaLLM(model="scripted").stream("hi"))
    for name in ("openai-chat", "openai-responses", "anthropic"):
        pydantic_ai.Agent(f"{name}:scripted").run_sync("hi")
    same(len(ran), 5)
    OpenAIEmbeddings(check_embedding_ctx_length=False).embed_query("hi")
    OllamaEmbeddings(model="scripted").embed_query("hi")
    pydantic_ai.Embedder("openai:scripted").embed_query_sync("hi")
    same(ran[5:], ["embeddings"] * 3)


run_all(globals())
