"""What the `openai` and `anthropic` clients share: Stainless generates both."""

from collections.abc import Mapping
from typing import Any, ClassVar

from otelhooks.kit import ClientCall, Declaration, Seam, is_traced_by_another


class StainlessCall(ClientCall):
    """A call of `request`, which `create`, `parse`, `stream` and their raw forms all make."""

    source: str
    clouds: ClassVar[Mapping[str, str]]
    """The provider of each cloud's client, by a word in the name of that client's class."""

    @classmethod
    def seams(cls) -> list[Declaration]:
        module = f"{cls.source}._base_client"
        return [
            cls.at(f"{module}:SyncAPIClient.request"),
            # Another instrumentor's plain wrapper would hide that it is async.
            cls.at(f"{module}:AsyncAPIClient.request", shape="awaiting"),
            Seam(f"{module}:BaseClient", "_build_request", _build_request, optional=True),
        ]

    def provider(self) -> str | None:
        client = type(self.instance).__name__
        return next((name for cloud, name in self.clouds.items() if cloud in client), None)

    def has_span(self) -> bool:
        by_logfire = getattr(self.instance, "_is_instrumented_by_logfire", False)
        return not (by_logfire or is_traced_by_another(self.source))


def _build_request(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    """Keep the data from which the body was made, so that the wire need not parse it again."""
    request, options = wrapped(*args, **kwargs), args[0] if args else kwargs["options"]
    call, body = ClientCall.current(), getattr(request, "_content", None)
    if call and body and isinstance(options.json_data, Mapping) and not options.extra_json:
        call.built = body, options.json_data
    return request
