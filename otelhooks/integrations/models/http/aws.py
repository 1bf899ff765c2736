"""Remembers botocore's signers, so that a request that a hook has changed can be signed again.

boto3, `anthropic`, `openai` and LiteLLM all use them for Bedrock. We can't read the two-way stream
of AWS's newer SDK, and only warn of it.
"""

import hashlib
import sys
from functools import partial
from typing import Any

from otelhooks.kit import Seam, after
from otelhooks.wire import sending
from otelhooks.wire.routes import may_go_to_a_model
from otelhooks.wire.sessions import warn_of_unseen


def _note_signer(signer: Any, request: Any) -> None:
    if may_go_to_a_model(request.url.partition("?")[0]):
        sending.note_signer(request.headers["Authorization"], partial(_sign, signer))


def _sign(signer: Any, url: str, headers: dict[str, str], body: bytes) -> dict[str, str]:
    has_hash = headers.pop("x-amz-content-sha256", None) is not None
    if has_hash:
        headers["X-Amz-Content-SHA256"] = hashlib.sha256(body).hexdigest()
    request = sys.modules["botocore.awsrequest"].AWSRequest("POST", url, headers, body)
    signer.add_auth(request)
    return dict(request.headers)


def _warn_of_two_way_stream(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    warn_of_unseen("Bedrock's two-way stream")
    return wrapped(*args, **kwargs)


_BEDROCK = "aws_sdk_bedrock_runtime.client:AsyncBedrockRuntimeClient|BedrockRuntimeClient"
SEAMS = [
    Seam(
        _BEDROCK, "invoke_model_with_bidirectional_stream", _warn_of_two_way_stream, optional=True
    ),
    Seam("botocore.auth:SigV4Auth", "add_auth", after(_note_signer)),
    Seam("botocore.crt.auth:CrtSigV4Auth", "add_auth", after(_note_signer), optional=True),
]
