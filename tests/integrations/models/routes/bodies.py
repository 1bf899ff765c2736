"""One question, as the body of each wire format."""

from typing import NamedTuple

CLAUDE_ON_BEDROCK = "anthropic.claude-3-5-sonnet-20241022-v2:0"
TITAN = "amazon.titan-embed-text-v2:0"
_PARAMETERS = {
    "weather": {"city": {"type": "string"}},
    "wipe": {"path": {"type": "string"}, "depth": {"type": "integer"}},
}


class Ask(NamedTuple):
    prompt: str
    stream: bool
    has_tools: bool = False
    choices: int = 1

    @property
    def said(self):
        """A conversation, so that the prompt is not the only message, nor the user's only one."""
        earlier = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hi"}]
        return [*earlier, {"role": "user", "content": self.prompt}]

    def functions(self, schema_key="parameters", wrap=lambda schema: schema):
        return [
            {
                "name": name,
                "description": name,
                schema_key: wrap({"type": "object", "properties": p}),
            }
            for name, p in _PARAMETERS.items()
            if self.has_tools
        ]

    @property
    def tools(self):
        return [{"type": "function", "function": each} for each in self.functions()]

    def _completion(self, model):
        counted = {"include_usage": True} if self.stream else None
        choices = self.choices > 1 and self.choices
        return _given(model=model, stream=self.stream, stream_options=counted, n=choices)

    def chat(self, model="scripted"):
        return self._completion(model) | _given(messages=self.said, tools=self.tools)

    def text(self, model="scripted"):
        return self._completion(model) | {"prompt": self.prompt}

    def responses(self, model="scripted"):
        tools = [{"type": "function", **each} for each in self.functions()]
        return _given(model=model, input=self.said, stream=self.stream, tools=tools)

    def messages(self, model="scripted"):
        tools = self.functions("input_schema")
        return _given(
            model=model, messages=self.said, max_tokens=50, stream=self.stream, tools=tools
        )

    def gemini(self):
        roles = {"user": "user", "assistant": "model"}
        contents = [
            {"role": roles[m["role"]], "parts": [{"text": m["content"]}]} for m in self.said
        ]
        tools = self.has_tools and [{"functionDeclarations": self.functions()}]
        config = self.choices > 1 and {"candidateCount": self.choices}
        return _given(contents=contents, tools=tools, generationConfig=config)

    def converse(self):
        messages = [{**each, "content": [{"text": each["content"]}]} for each in self.said]
        specs = self.functions("inputSchema", lambda schema: {"json": schema})
        config = specs and {"tools": [{"toolSpec": spec} for spec in specs]}
        return _given(modelId=CLAUDE_ON_BEDROCK, messages=messages, toolConfig=config)

    def ollama(self):
        return _given(model="scripted", messages=self.said, tools=self.tools) | {
            "stream": self.stream
        }


def _given(**values):
    return {name: value for name, value in values.items() if value}


def at(*paths):
    """A reader of the first of these dotted paths that an object, or a dict, has."""

    def read(value):
        return next(filter(None, (_follow(value, path.split(".")) for path in paths)), None)

    return read


def _follow(value, steps):
    for step in steps:
        if isinstance(value, list):
            value = value[int(step)] if value else None
        else:
            value = value.get(step) if isinstance(value, dict) else getattr(value, step, None)
    return value


def _response_delta(event):
    return at("delta")(event) if at("type")(event) == "response.output_text.delta" else None


# The readers of each format: of a whole answer, and of a stream's item.
CHAT = at("choices.0.message.content"), at("choices.0.delta.content")
TEXT = at("choices.0.text"), at("choices.0.text")
RESPONSES = at("output.0.content.0.text"), _response_delta
MESSAGES = at("content.0.text"), at("delta.text")
GEMINI = at("candidates.0.content.parts.0.text"), at("candidates.0.content.parts.0.text")
CONVERSE = at("output.message.content.0.text"), at("contentBlockDelta.delta.text")
OLLAMA = at("message.content", "response"), at("message.content", "response")
