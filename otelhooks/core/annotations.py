"""Reading the signatures and annotations of users' code, without evaluating the annotations.

From Python 3.14, reading one evaluates it, and that fails for a name that is imported only for a
type checker. So there we ask for them as text.
"""

import inspect
import sys
from collections.abc import Callable, Mapping
from typing import Any

if sys.version_info >= (3, 14):
    from annotationlib import Format, get_annotations

    def signature_of(function: Callable[..., Any]) -> inspect.Signature:
        return inspect.signature(function, annotation_format=Format.STRING)

    def annotations_of(owner: Callable[..., Any]) -> Mapping[str, object]:
        return get_annotations(owner, format=Format.STRING)

else:

    def signature_of(function: Callable[..., Any]) -> inspect.Signature:
        return inspect.signature(function)

    def annotations_of(owner: Callable[..., Any]) -> Mapping[str, object]:
        return getattr(owner, "__annotations__", {})
