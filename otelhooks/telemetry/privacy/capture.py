"""Turns payloads, decisions and exceptions into the attributes that `capture` allows."""

import os
import pkgutil
import re
import traceback
from collections.abc import Mapping
from functools import partial
from itertools import islice
from typing import Any, Literal, NamedTuple

from otelhooks.core.faults import warn_once
from otelhooks.core.interrupts import let_through
from otelhooks.core.payloads import value_of
from otelhooks.core.results import Decision
from otelhooks.core.text import Private, message_of
from otelhooks.settings import Redact, Settings
from otelhooks.telemetry import names
from otelhooks.telemetry.memo import Memo
from otelhooks.telemetry.privacy import anonymity, sanitise, secrets
from otelhooks.telemetry.privacy.sanitise import Scalar, is_word

SHORT = 128
MAX_FIELDS = 64
MAX_RECORD = 32_768
MAX_FRAMES = 32
_NUMBERS = (int, float, bool)
_TOO_LARGE = 2**63

_IDENTIFYING = re.compile(
    r"(.*_)?(id|status|ms|seconds)|(agent|tool|job|step)_name|operation"
    r"|board|assignee|(response_)?model|provider|queue|phase|error_type|duration|finish_reason"
)
_CONTENT = re.compile(
    r"(.*_)?(prompt|message|msg|response|completion|result|input|output|argument|arg|kwarg|param"
    r"|parameter|title|body|description|content|text|chunk|summary|query|question|answer|reply"
    r"|comment|note|instruction|history|command|error|exception|traceback|stack_trace|task"
    r"|reasoning)s?(?P<more>_.*)?"
)
_GENAI_VARIABLE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
_GENAI_CONTENT = (
    *("prompt", "system_prompt", "messages", "message", "response", "output", "chunk"),
    *("tool_input", "tool_output", "tool_calls"),
)


_Kind = Literal["identifying", "content", "about_content", "other", "timing"]


class _Field(NamedTuple):
    """All that a field's name says about its export."""

    name: str
    attribute: str
    kind: _Kind
    secret: secrets.Secrecy
    is_open: bool
    passes_words: bool
    """A value for which `is_word` holds is exported as it is, with no further checks."""
    passes_numbers: bool
    """So is a number that fits in 64 bits."""
    is_withheld: bool
    """No value is exported, except that an exception may give its type."""


def _kind(key: str, level: str) -> _Kind:
    if level == "none":
        if anonymity.FIELDS.fullmatch(secrets.words(key)):
            return "identifying"
        return "timing" if anonymity.TIMINGS.fullmatch(secrets.words(key)) else "content"
    if _IDENTIFYING.fullmatch(secrets.words(key)):
        return "identifying"
    if content := _CONTENT.fullmatch(secrets.words(key)):
        # `prompt_tokens` is a number about content, but `prompt_template` is content.
        return "about_content" if content["more"] else "content"
    return "other"


class Capture:
    """Decides for each field whether it is exported, masked or left out.

    It goes by the `capture` level, the field's name and the value's type. `redact` comes last.
    """

    def __init__(self, settings: Settings, place: Literal["span", "event"] = "event") -> None:
        self._level = settings.capture
        self._opened = (
            dict.fromkeys(_GENAI_CONTENT, opens) if (opens := _genai(place)) is not None else {}
        )
        self._opened |= dict.fromkeys(settings.capture_fields, True)
        self._redact = settings.redact
        self._fields = {own: Memo(partial(self._describe, own)) for own in (False, True)}

    def data(self, data: Mapping[Any, Any], own: bool = False) -> dict[str, Scalar]:
        """A payload as attributes. `own` says that the program passed it to `fire_hook`."""
        attributes: dict[str, Scalar] = {}
        room, fields = MAX_RECORD, self._fields[own]
        for key, value in islice(data.items(), 4 * MAX_FIELDS):
            if value is None:
                continue
            field = fields[key if type(key) is str else sanitise.name(key)]
            exported: Scalar | None
            if field.passes_words and type(value) is str and is_word(value):
                exported, room = value, room - len(value)
            elif field.passes_numbers and type(value) in _NUMBERS and abs(value) < _TOO_LARGE:
                exported = value
            elif (field.is_withheld and not isinstance(value, BaseException)) or (
                exported := self._exported(field, value, own)
            ) is None:
                continue
            elif isinstance(exported, str):
                exported = sanitise.text(exported, max(room, SHORT))
                room -= len(exported)
            attributes[field.attribute] = exported
            if len(attributes) == MAX_FIELDS:
                break
        return attributes

    def field(self, key: str, value: object) -> Scalar | None:
        """One field's value as it may leave, if it may."""
        field = self._fields[False][key]
        if field.passes_words and type(value) is str and is_word(value):
            return value
        return None if value is None else self._exported(field, value, False)

    def opens(self, key: str) -> bool:
        """Whether the user has let this field out, whatever it holds."""
        return self._opened.get(key, self._level == "content")

    def decision(self, decision: Decision) -> dict[str, Scalar]:
        found: dict[str, Scalar] = {names.DECISION: decision.decision}
        if decision.by is not None:
            found[names.DECIDED_BY] = sanitise.name(decision.by)
        if decision.reason is not None and (reason := self.reason(decision.reason)) is not None:
            found[names.REASON] = reason
        return found

    def reason(self, reason: object) -> Scalar | None:
        if isinstance(reason, Private) and not self.opens("reason"):
            reason = reason.public
        if reason is None or self._level == "none":
            return None
        return self._redacted("reason", sanitise.plain(reason))

    def exception(self, error: BaseException) -> dict[str, Scalar]:
        attributes: dict[str, Scalar] = {names.EXCEPTION_TYPE: sanitise.type_name(error)}
        if self._level != "none":
            # Source lines are left out, since their literals may be content.
            frames = [
                f'  File "{frame.f_code.co_filename}", line {line}, in {frame.f_code.co_qualname}'
                for frame, line in traceback.walk_tb(error.__traceback__)
            ]
            attributes[names.EXCEPTION_STACKTRACE] = sanitise.text("\n".join(frames[-MAX_FRAMES:]))
        if (message := self.field("error", message_of(error))) is not None:
            attributes[names.EXCEPTION_MESSAGE] = message
        return attributes

    def _describe(self, own: bool, key: str) -> _Field:
        name = sanitise.name(key)
        kind, secret, is_open = _kind(name, self._level), secrets.secrecy(name), self.opens(name)
        is_untouched = not (secret or self._redact)
        is_withheld = kind == "content" and not is_open
        return _Field(
            *(name, names.DATA + name, kind, secret, is_open),
            passes_words=is_untouched and (is_open or self._shows_text(kind, own)),
            passes_numbers=is_untouched and not is_withheld,
            is_withheld=is_withheld,
        )

    def _exported(self, field: _Field, value: object, own: bool) -> Scalar | None:
        if field.is_open:
            if (value := value_of(value)) is None:
                return None
            return self._redacted(field.name, sanitise.plain(value, field.secret))
        if field.is_withheld and (self._level == "none" or not isinstance(value, BaseException)):
            return None
        found = self._harmless_part(field.kind, value, own)
        if found is None or not (field.secret or self._redact):
            return found
        return self._redacted(field.name, sanitise.plain(found, field.secret))

    def _shows_text(self, kind: _Kind, own: bool) -> bool:
        return kind == "identifying" or (kind == "other" and own)

    def _harmless_part(self, kind: _Kind, value: object, own: bool) -> Scalar | None:
        if isinstance(value, BaseException):
            return sanitise.type_name(value)
        try:
            found = sanitise.scalar(value)
        except Exception as error:  # A subclass whose __str__ raises.
            let_through(error)
            return None
        if not isinstance(found, str):
            return found
        if kind == "identifying":
            return sanitise.text(found, sanitise.MAX_NAME)
        return found if self._shows_text(kind, own) and len(found) <= SHORT else None

    def _redacted(self, key: str, value: Any) -> Scalar | None:
        if self._redact is not None:
            try:
                value = sanitise.plain(self._redactor()(key, value))
            except Exception as error:
                let_through(error)
                message = "otelhooks: redact failed, so the value is not exported: %r"
                warn_once("redact", message, error)
                return None
        return None if value is None else sanitise.attribute(value)

    def _redactor(self) -> Redact:
        # Imported at first use: when we start, the script's own folder is not on the path yet.
        if isinstance(self._redact, str):
            self._redact = pkgutil.resolve_name(self._redact)
        assert callable(self._redact)
        return self._redact


def _genai(place: str) -> bool | None:
    """What the standard variable says of prompts and results on spans, or on events."""
    said = os.environ.get(_GENAI_VARIABLE, "").strip().lower()
    return said in ("true", "span_and_event", f"{place}_only") if said else None
