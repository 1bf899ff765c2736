"""What the `openai` and `anthropic` clients share: Stainless generates both."""

from collections.abc import Mapping
from typing import Any

from otelhooks.kit import ClientCall, Seam, is_traced_by_another


class StainlessCall(ClientCall):
    """A call of `request`, which `create`, `parse`, `stream` and their raw forms all make."""

    source: str

    @classmethod
    def seams(cls) -> list[Seam]:
        module = f"{cls.source}._base_client"
        return [
            Seam(f"{module}:SyncAPIClient", "request", cls.sync),
            Seam(f"{module}:AsyncAPIClient", "request", cls.awaiting),
            Seam(f"{module}:BaseClient", "_build_request", _build_request, optional=True),
        ]

    def has_span(self) -> bool:
        by_logfire = getattr(self.instance, "_is_instrumented_by_logfire", False)
        return not (by_logfire or is_traced_by_another(self.source))


def _build_request(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    request, options = wrapped(*args, **kwargs), args[0] if args else kwargs["options"]
    call, body = ClientCall.current(), getattr(request, "_content", None)
    if call and body and isinstance(options.json_data, Mapping) and not options.extra_json:
        call.built = body, options.json_data
    return request
