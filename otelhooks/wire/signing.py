"""A signature that covers the body, as Bedrock's does, must be renewed if a hook changes that."""

from collections import deque
from collections.abc import Callable, MutableMapping

Sign = Callable[[str, dict[str, str], bytes], dict[str, str]]
"""Takes a URL, headers and a body, and returns the headers with a new signature."""

_MAX_WAITING = 256
_signed: deque[tuple[str, Sign]] = deque(maxlen=_MAX_WAITING)
"""Not in a context variable, since an async client signs in another thread."""


def note(authorization: str, sign: Sign) -> None:
    _signed.append((authorization, sign))


def sign_again(url: str, headers: MutableMapping[str, str], body: bytes) -> bool:
    """Renew the signature in `headers`, if they have one. False if we don't know who signed."""
    old = headers.get("authorization", "")
    if not old.startswith("AWS4-"):
        return True
    if (sign := dict(_signed.copy()).get(old)) is None:
        return False
    covered = old.partition("SignedHeaders=")[2].partition(",")[0].split(";")
    headers.update(sign(url, {name: headers[name] for name in covered if name in headers}, body))
    return True
