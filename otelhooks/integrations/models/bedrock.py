"""Bedrock, through boto3 or any other user of botocore."""

from typing import Any

from otelhooks.kit import ClientCall, Integration, Seam, is_traced_by_another


class _Call(ClientCall):
    source = "bedrock"

    def has_span(self) -> bool:
        return not is_traced_by_another("botocore")


def _make_api_call(wrapped: Any, client: Any, args: Any, kwargs: Any) -> Any:
    if client.meta.service_model.service_name != "bedrock-runtime":
        return wrapped(*args, **kwargs)
    return _Call.sync(wrapped, client, args, kwargs)


INTEGRATION = Integration(
    "bedrock",
    packages=["botocore.client"],
    seams=[Seam("botocore.client:BaseClient", "_make_api_call", _make_api_call)],
    versions={"boto3": "==1.45.*"},
)
