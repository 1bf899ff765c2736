"""Bedrock, through boto3 or any other user of botocore or aiobotocore."""

from functools import partial
from typing import Any

from otelhooks.kit import ClientCall, Integration, Seam, is_traced_by_another


class _BedrockCall(ClientCall):
    source = "bedrock"

    def has_span(self) -> bool:
        return not is_traced_by_another("botocore")


def _make_api_call(wrapper: Any, wrapped: Any, client: Any, args: Any, kwargs: Any) -> Any:
    if client.meta.service_model.service_name != "bedrock-runtime":
        return wrapped(*args, **kwargs)
    return wrapper(wrapped, client, args, kwargs)


_SYNC, _ASYNC = (
    partial(_make_api_call, wrapper) for wrapper in (_BedrockCall.sync, _BedrockCall.awaiting)
)

INTEGRATION = Integration(
    "bedrock",
    packages=["botocore.client"],
    seams=[
        Seam("botocore.client:BaseClient", "_make_api_call", _SYNC),
        Seam("aiobotocore.client:AioBaseClient", "_make_api_call", _ASYNC, optional=True),
    ],
    versions={"boto3": "==1.45.*"},
)
