"""The general HTTP clients, through which every model client sends.

They are wrapped only once there is a guard, or a model client that uses them.
"""

from typing import Any

from otelhooks.integrations.models.http import aiohttp, aws, httpx, urllib3, websockets
from otelhooks.kit import HookDenied, Integration, Seam


def _never_retry_a_denial(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    """Stop tenacity, with which many frameworks retry any failure. A retry would be paid for."""
    outcome = (args[0] if args else kwargs["retry_state"]).outcome
    error = outcome.exception() if outcome is not None else None
    if isinstance(error, HookDenied) and error._is_of_a_request:
        raise error
    return wrapped(*args, **kwargs)


INTEGRATION = Integration(
    "http",
    packages=[
        *("httpx", "httpx2", "urllib3", "aiohttp", "websockets", "botocore", "tenacity"),
        *("websocket", "aws_sdk_bedrock_runtime"),
    ],
    seams=[
        *httpx.SEAMS,
        *urllib3.SEAMS,
        *aiohttp.SEAMS,
        *websockets.SEAMS,
        *aws.SEAMS,
        Seam("tenacity:BaseRetrying", "_begin_iter", _never_retry_a_denial, optional=True),
    ],
)
