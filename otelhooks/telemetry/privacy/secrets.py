"""Recognising a secret by the name that it goes under, or by its place in a text."""

import json
import re
from functools import lru_cache
from typing import Literal

from otelhooks.core.interrupts import let_through

MASK = "[masked]"

Secrecy = Literal["always", "if_text"] | None
"""Under a name such as `max_tokens` or `access_tokens`, a number is a count and text a secret."""

_ALWAYS = re.compile(
    r"passw(or)?d|pass_?(phrase|code)|secret|credential|authorization|cookie|bearer"
    r"|(api|access|private|signing|license)_?keys?|(^|_)(pwd|auth|jwt|dsn|otp)$"
    r"|(?<!first_)(?<!per_)token$"
)
_IF_TEXT = re.compile(
    r"tokens?($|_|\d)|(^|_)(o?auth|jwt|pwd)(_|$)|(^|_)(pass|pw|creds)$"
    r"|\w_key(_|$)|(ssh|auth|master|app|encryption)_?keys?|conn(ection)?_str"
)
_HARMLESS = re.compile(
    r"_(id|name|user|type|status|method|provider|scheme|mode|path|file|url|usage|details)$"
    r"|(idempotency|dedup|cache|sort|partition|shard|primary|foreign|routing|public|group|lookup"
    r"|task|job|issue|project|ticket|board|queue|object|row|config|s3|redis|storage|file|state"
    r"|event|message|metric|input|output)_key$"
)
_ONLY_IN_URLS = ("key", "sig", "signature", "x_amz_signature")

_URL_PASSWORD = re.compile(r"(://[^\s/:@\"]*:)[^\s/\"]+@")
_URL_TOKEN = re.compile(r"(://)[^\s/:@\"]{16,}@")
_BEARER = re.compile(r"(Bearer )[\w.~+/=-]{8,}")
_ASSIGNMENT = re.compile(r"([?&]?)(?<![\w.-])([\w.-]{1,64})=")
_JSON_KEY = re.compile(r'"([\w.-]{1,64})"\s*:\s*')
_VALUE = re.compile(r"[\"']?([^\s&#;,)\"']+)")


@lru_cache(maxsize=2048)
def words(key: str) -> str:
    """`apiKey`, `API-KEY` and `api_key` are all `api_key`."""
    return re.sub(r"[^a-z0-9]+", "_", re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", key).lower())


@lru_cache(maxsize=2048)
def secrecy(key: str) -> Secrecy:
    name = words(key).strip("_")
    if _ALWAYS.search(name):
        return "always"
    return "if_text" if _IF_TEXT.search(name) and not _HARMLESS.search(name) else None


def is_count(text: str) -> bool:
    """Whether `text` is a small number, as a header would give a count of tokens."""
    return len(text) < 10 and text.isdecimal()


def masked_in_text(text: str) -> str:
    """`text` without URLs' passwords, bearer tokens, and values named like `api_key`."""
    if '":' in text:
        text = _masked_in_json(text)
    if "://" in text:
        text = _URL_TOKEN.sub(rf"\1{MASK}@", _URL_PASSWORD.sub(rf"\1{MASK}@", text))
    if "Bearer " in text:
        text = _BEARER.sub(rf"\1{MASK}", text)
    for assignment in [*_ASSIGNMENT.finditer(text)][::-1] if "=" in text else ():
        in_url, name = assignment.groups()
        secret = "always" if in_url and words(name) in _ONLY_IN_URLS else secrecy(name)
        value = secret and _VALUE.match(text, assignment.end())
        if value and (secret == "always" or not is_count(value[1])):
            text = text[: value.start(1)] + MASK + text[value.end(1) :]
    return text


def _masked_in_json(text: str) -> str:
    """Mask secrets in JSON text, such as a tool call's arguments, which may be cut off anywhere."""
    for key in [*_JSON_KEY.finditer(text)][::-1]:
        if secret := secrecy(key[1]):
            try:
                value, end = json.JSONDecoder().raw_decode(text, key.end())
            except (ValueError, RecursionError) as error:
                let_through(error)
                value, end = "", len(text)
            is_number = isinstance(value, int | float | None) or is_count(str(value))
            if secret == "always" or not is_number:
                text = f'{text[: key.end()]}"{MASK}"{text[end:]}'
    return text
