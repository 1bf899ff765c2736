"""Recognising a secret by the name that it goes under, or by its place in a URL."""

import re
from functools import lru_cache
from typing import Literal

MASK = "[masked]"

Secrecy = Literal["always", "if_text"] | None
"""Under a name such as `max_tokens` or `access_tokens`, a number is a count and text a secret."""

_ALWAYS = re.compile(
    r"passw(or)?d|pass_?(phrase|code)|secret|credential|authorization|cookie|bearer"
    r"|(api|access|private|signing|license)_?keys?|(^|_)(pwd|auth|jwt|dsn|otp)$"
    r"|(?<!first_)(?<!per_)token$"
)
_IF_TEXT = re.compile(
    r"tokens?($|_|\d)|(^|_)(o?auth|jwt|pwd)(_|$)|(^|_)(pass|pw|creds|signature|sig)$"
    r"|\w_keys?(_|$)|(ssh|auth|master|app)keys?|conn(ection)?_str"
)
_HARMLESS = re.compile(
    r"_(id|name|type|status|method|provider|scheme|mode|path|file)$"
    r"|(idempotency|dedup|cache|sort|partition|shard|primary|foreign|routing|public|group"
    r"|task|job|issue|project|ticket|board|queue|object|row|config)_keys?$"
)

_URL_PASSWORD = re.compile(r"(://[^\s/:@]*:)[^\s/]+@")
_URL_TOKEN = re.compile(r"(://)[^\s/:@]{16,}@")
_URL_PARAMETER = re.compile(r"([?&#;]([\w.-]{1,64})=)[^\s&#;\"']+")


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
    """Headers give their numbers as text."""
    return len(text) < 10 and text.isdecimal()


def masked_in_urls(text: str) -> str:
    """`text` without the passwords, tokens and secret parameters of any URLs in it."""
    if "://" not in text:
        return text
    text = _URL_TOKEN.sub(rf"\1{MASK}@", _URL_PASSWORD.sub(rf"\1{MASK}@", text))
    return _URL_PARAMETER.sub(_masked_if_secret, text)


def _masked_if_secret(parameter: re.Match[str]) -> str:
    prefix, name = parameter.groups()
    is_secret = name.lower() == "key" or secrecy(name)
    is_a_count = secrecy(name) != "always" and is_count(parameter[0].removeprefix(prefix))
    return prefix + MASK if is_secret and not is_a_count else parameter[0]
