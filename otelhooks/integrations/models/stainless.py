"""What the `openai` and `anthropic` clients share: Stainless generates both."""

import inspect
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, ClassVar

from otelhooks.integrations.models.request import Request
from otelhooks.kit import Seam, is_traced_by_another


class ClientRequest(Request):
    """A call of `request`, which `create`, `parse`, `stream` and their raw forms all make."""

    stream_only_reads = True
    paths: ClassVar[tuple[str, ...]]
    """The URL paths of requests to a model. Other requests are left alone."""

    @classmethod
    def seams(cls) -> list[Seam]:
        module = f"{cls.source}._base_client"
        return [
            Seam(f"{module}:SyncAPIClient", "request", cls.sync),
            Seam(f"{module}:AsyncAPIClient", "request", cls.awaiting),
        ]

    def provider(self) -> str:
        raise NotImplementedError

    def fields(self) -> Mapping[str, Any] | None:
        options = self.arguments["options"]
        is_for_a_model = options.method == "post" and options.url.partition("?")[0] in self.paths
        if not (is_for_a_model and isinstance(options.json_data, Mapping)):
            return None
        return self.of_body(options.json_data, self.provider())

    def send(self, changes: dict[str, Any]) -> None:
        self.arguments["options"].json_data |= changes

    def is_traced(self) -> bool:
        client, package = self.instance, type(self).source
        by_logfire = getattr(client, "_is_instrumented_by_logfire", False)
        return by_logfire or is_traced_by_another(package)

    async def finish(self, result: Any, awaited: bool = True) -> Any:
        """Parse a raw response for the hooks. It caches the result, so the caller gets the same."""
        if not hasattr(result, "_parsed_by_type"):
            return await super().finish(result, awaited)
        answer = None
        with suppress(Exception):  # The caller's own `parse` will raise it again.
            parsed = result.parse()
            answer = await parsed if inspect.isawaitable(parsed) else parsed
        result._parsed_by_type[result._cast_to] = await super().finish(answer, awaited)
        return result
