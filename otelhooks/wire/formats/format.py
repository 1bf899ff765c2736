"""The base class of the formats: where a request keeps its conversation, settings and tools."""

import json
from collections.abc import Iterator, Mapping
from hashlib import sha256
from itertools import chain
from typing import Any, ClassVar

from otelhooks.core.values import copied
from otelhooks.wire.formats.answer import Answer, Json, ToolUse, dicts, member

SETTINGS = ("model", "temperature", "max_tokens")
CONTENT = ("messages", "prompt", "system_prompt")
"""With `SETTINGS`, the fields of `before_llm` that hooks can change. Each has a method here."""


class Format:
    """Reads and changes a request's body. The defaults fit a list of roles with contents."""

    operation: ClassVar[str] = "chat"
    provider: ClassVar[str] = "openai"
    """The provider's name, unless the host or the client gives another."""
    answer: ClassVar[type[Answer]]
    paths: ClassVar[Mapping[str, tuple[str, ...]]]
    """Where each field of `before_llm` is. Of several dotted paths, the first is the usual one."""
    content_key: ClassVar[str] = "content"
    has_call_ids: ClassVar[bool] = True

    def fields(self, body: Json) -> Json:
        settings = {name: self.get(body, name) for name in SETTINGS}
        return settings | {name: getattr(self, name)(body) for name in CONTENT}

    def change(self, body: Json, changes: Json) -> None:
        """Make the hooks' changes. Raises `ValueError` if this request has no place for one."""
        if self.operation != "chat":  # A guard's settings for chats mean nothing here.
            changes = {k: v for k, v in changes.items() if k in ("model", "messages", "prompt")}
        for name in (*SETTINGS, *CONTENT):  # A new prompt goes into the new messages.
            if name not in changes:
                continue
            value, put = copied(changes[name]), getattr(self, f"put_{name}", None)
            if not (put(body, value) if put else self.put(body, name, value)):
                raise ValueError(f"a hook changed {name}, and this request has no place for that")

    def get(self, body: Mapping[str, Any], name: str) -> Any:
        *outer, last = self._path(body, name) or [""]
        return (member(body, *outer) if outer else body).get(last)

    def put(self, body: Json, name: str, value: Any) -> bool:
        """Change a field. False if this format has no place for it."""
        if not (path := self._path(body, name)):
            return False
        for key in path[:-1]:
            body[key] = member(body, key)
            body = body[key]
        body[path[-1]] = value
        return True

    def messages(self, body: Json) -> list[Any]:
        given = self.get(body, "messages")
        if isinstance(given, str):
            return [{"role": "user", "content": given}]
        return given if isinstance(given, list) else [given] if given else []

    def prompt(self, body: Json) -> str:
        """The user's last text. A tool's result may come as a user's message, with no text."""
        last = self._last_from_user(self.messages(body))
        return "" if last is None else text_in(last[self.content_key])

    def system_prompt(self, body: Json) -> str | None:
        return text_in(self.get(body, "system_prompt")) or None

    def put_messages(self, body: Json, messages: list[Any], /) -> bool:
        return self.put(body, "messages", messages)

    def put_prompt(self, body: Json, text: str, /) -> bool:
        """Change the text of the user's last message. Its images and files are kept."""
        messages = self.messages(body)
        if (last := self._last_from_user(messages)) is None:
            messages.append({"role": "user", self.content_key: self.content(text)})
        else:
            last[self.content_key] = with_text(last[self.content_key], text)
        return self.put_messages(body, messages)

    def put_system_prompt(self, body: Json, text: str, /) -> bool:
        old, text = self.get(body, "system_prompt"), text or ""
        return self.put(body, "system_prompt", with_text(old, text) if old else self.content(text))

    def content(self, text: str) -> Any:
        """The content of a message that has only this text."""
        return text

    def schemas(self, body: Json) -> dict[str, Any]:
        """The JSON schema of each tool that the request offers, by name."""
        return {}

    def results(self, body: Json) -> Iterator[str]:
        """The `key` of each call whose result the request carries."""
        return iter(())

    def key(self, call: ToolUse) -> str | None:
        """What identifies a call, so that its result can be found in a later request."""
        return call.id if self.has_call_ids else key_of(call.name, call.parsed())

    def _path(self, body: Mapping[str, Any], name: str) -> list[str]:
        paths = [path.split(".") for path in self.paths.get(name, ())]
        present = (p for p in paths if p[-1] in (member(body, *p[:-1]) if p[1:] else body))
        begun = (path for path in paths if path[0] in body)
        return next(chain(present, begun, paths), [])

    def _last_from_user(self, messages: list[Any]) -> Json | None:
        from_user = (each for each in dicts(messages)[::-1] if each.get("role", "user") == "user")
        return next((each for each in from_user if _has_text(each, self.content_key)), None)


class TextFormat(Format):
    """A request that has a text, or a list of texts, in place of a conversation."""

    def messages(self, body: Json) -> list[Any]:
        given = self.get(body, "messages")
        # A list of numbers is one text, in tokens.
        is_many = isinstance(given, list) and not any(isinstance(each, int) for each in given[:1])
        return [{"role": "user", "content": each} for each in (given if is_many else [given])]

    def prompt(self, body: Json) -> str:
        """All of its texts, one to a line."""
        return "\n".join(text_in(each["content"]) for each in self.messages(body))

    def put_messages(self, body: Json, messages: list[Any], /) -> bool:
        texts = [each["content"] for each in messages]
        is_one = len(texts) == 1 and isinstance(self.get(body, "messages"), str)
        return self.put(body, "messages", texts[0] if is_one else texts)

    def put_prompt(self, body: Json, text: str, /) -> bool:
        """One prompt can't be divided among several texts: a hook must change `messages`."""
        return len(self.messages(body)) == 1 and self.put_messages(body, [{"content": text}])


def _has_text(message: Json, key: str) -> bool:
    # An item of the Responses API that has no role, such as the model's reasoning, has a type.
    is_message = "role" in message or "type" not in message
    return is_message and bool(text_in(message.get(key)))


def content_blocks(body: Json) -> Iterator[Json]:
    """The blocks in the content of all of a request's messages."""
    for message in dicts(body.get("messages")):
        yield from dicts(message.get("content"))


def text_in(content: Any) -> str:
    """The text in a string, in a list of parts, or in Gemini's object with `parts`."""
    if isinstance(content, dict):
        return text_in(content.get("parts") or content.get("text"))
    if isinstance(content, list):
        return "".join(map(text_in, content))
    return content if isinstance(content, str) else ""


def with_text(content: Any, text: str) -> Any:
    """`content` with `text` in its first part that has text, and without the other such parts."""
    if isinstance(content, dict):
        key = "parts" if "parts" in content else "text"
        return {**content, key: with_text(content.get(key), text)}
    if not isinstance(content, list):
        return text
    first = next((at for at, part in enumerate(content) if text_in(part)), 0)
    kept = [part for part in content[first + 1 :] if not text_in(part)]
    return [*content[:first], with_text(content[first], text), *kept]


def key_of(name: object, arguments: object) -> str:
    """What identifies a call in a format that gives it no id."""
    call = json.dumps([name, arguments or {}], sort_keys=True)
    return sha256(call.encode()).hexdigest()  # It is kept, and the arguments may be large.
