from functools import partial

import litellm
from bodies import CHAT, CLAUDE_ON_BEDROCK, MESSAGES, RESPONSES, TEXT, TITAN, at
from harness import URL, play, route

litellm.suppress_debug_info = True
OPENAI, OVERLOADED = "openai/scripted", "anthropic/overloaded"
TEXT_MODEL = "text-completion-openai/scripted"
MODELS = {
    OPENAI: "tools choices gzip",
    "anthropic/scripted": "tools gzip",
    "gemini/gemini-2.5-flash": "tools",
    "ollama_chat/scripted": "tools",
    "ollama/scripted": "",
    f"bedrock/converse/{CLAUDE_ON_BEDROCK}": "tools",
    f"bedrock/invoke/{CLAUDE_ON_BEDROCK}": "tools",
}
EMBEDDERS = (OPENAI, "gemini/scripted", "ollama/scripted", f"bedrock/{TITAN}")


def chat(name, complete, model, can="", **options):
    route(name, lambda a: complete(**a.chat(model), **options), *CHAT, can=can)


def embeddings(name, embed, model):
    route(name, lambda a: embed(model=model, input=[a.prompt]), data=at("data.0.embedding"))


def routes(way, prefix):
    def its(name, owner=litellm):
        return getattr(owner, prefix + name)

    for model, can in MODELS.items():
        chat(f"{way} {model}", its("completion"), model, can)
    for model in EMBEDDERS:
        embeddings(f"{way} embeddings {model}", its("embedding"), model)
    chat(f"{way} router", its("completion", router), "steady", "tools retry")
    chat(f"{way} router's fallback", its("completion", falling_back), "busy", "fallback")
    chat(f"{way} fallbacks", its("completion"), OVERLOADED, "fallback", fallbacks=[OPENAI])
    route(
        f"{way} chat with a text model",
        lambda a: its("completion")(**a.chat(TEXT_MODEL) | {"messages": a.said[-1:]}),
        *CHAT,
    )
    route(
        f"{way} text",
        lambda a: its("text_completion")(**a.text(TEXT_MODEL)),
        *TEXT,
    )
    route(
        f"{way} responses",
        lambda a: its("responses")(**a.responses(OPENAI)),
        *RESPONSES,
        can="tools",
    )


deployments = [
    {"model_name": name, "litellm_params": {"model": model}}
    for name, model in {"steady": OPENAI, "busy": OVERLOADED}.items()
]
router = litellm.Router(deployments, num_retries=2, disable_cooldowns=True)
falling_back = litellm.Router(
    deployments, num_retries=0, disable_cooldowns=True, fallbacks=[{"busy": ["steady"]}]
)
routes("sync", "")
routes("async", "a")
complete = partial(litellm.completion, api_base=URL, api_key="none")
for provider in ("azure", "groq", "mistral", "openrouter"):
    route(
        provider, lambda a, provider=provider: complete(**a.chat(f"{provider}/scripted")), CHAT[0]
    )
chat("main.completion", litellm.main.completion, OPENAI)
chat("completion_with_retries", litellm.completion_with_retries, OPENAI, "retry", num_retries=2)
chat("num_retries", litellm.completion, "anthropic/scripted", "retry", num_retries=2)
route(
    "messages",
    lambda a: litellm.anthropic.messages.acreate(**a.messages("anthropic/scripted")),
    MESSAGES[0],
    can="tools",
)
play()
