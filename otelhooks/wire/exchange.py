"""Runs the hooks on one request and its answer, whichever client and transport carry them."""

import json
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import quote

from otelhooks.core import probes, tool_ledger
from otelhooks.core.answers import warn_of_changes
from otelhooks.core.dispatch import run_now
from otelhooks.core.faults import contained, unguarded
from otelhooks.core.interrupts import let_through
from otelhooks.core.payloads import Unread, value_of
from otelhooks.core.recent import Recent
from otelhooks.core.registry import default
from otelhooks.core.results import Decision, HookDenied
from otelhooks.core.values import copied, differs
from otelhooks.kit.requests import wanted_calls
from otelhooks.kit.requests.request import Request
from otelhooks.kit.requests.senders import ClientCall, outermost_client
from otelhooks.kit.requests.wanted_calls import WantedCall
from otelhooks.wire import bodies, routes
from otelhooks.wire.formats.answer import Answer, ToolUse
from otelhooks.wire.formats.format import CONTENT, SETTINGS, Format
from otelhooks.wire.framing import Framing, framing_for
from otelhooks.wire.routes import Route

_WEBRTC = "otelhooks: no guard sees what is said in a WebRTC call to %s"

pending_answers: Recent[str, bool] = Recent()
"""The ids of answers that are fetched later, and whether their tokens still need counting."""


class Message(NamedTuple):
    """A request's host, path and body."""

    host: str
    path: str
    body: bytes


class Exchange(Request):
    """One request to a model and its answer, as an operation.

    Make one with `of(route, message=..., settings=...)`. Call `ask`, send the message in `sent`,
    and give the answer to `judge`. A gate does the last step.
    """

    source = "http"
    rewritable = (*SETTINGS, *CONTENT)

    given: Message
    """The request as the program made it."""
    sent: Message
    """The request as the guards left it."""
    was_asked = False
    answer_is_changed = False
    tokens_were_counted = False
    """True for an answer that is fetched again, whose tokens must not count twice."""
    _failure: BaseException

    def fields(self) -> Mapping[str, Any]:
        self.route: Route = self.instance
        self.format: Format = self.route.format
        self.settings = self.arguments["settings"]
        self._asked_at_the_answer: dict[str, bool] = {}
        self.given = self.sent = self.arguments["message"]
        clients = [each for each in self.above if isinstance(each, ClientCall)]
        self.source = next((each.source for each in clients[::-1] if each.source), self.source)
        named = next(filter(None, (each.provider() for each in clients)), None)
        provider = named or self.route.provider or routes.provider_at(self.given.host)
        self._offered = {name: self.format.get(self.settings, name) for name in SETTINGS}
        if self.route is not routes.FETCH:
            in_path = routes.name_in(self.route, self.given.path)
            self._offered["model"] = in_path or str(self._offered["model"] or "")
            for name in CONTENT:
                read = partial(_read_field, getattr(self.format, name), self.given.body)
                self._offered[name] = Unread(read)
        operation = self.format.operation if self.route.has_answer else "other"
        offered = {"messages": [], **self._offered, "operation": operation}
        return self.request(provider=provider or self.format.provider, **offered)

    def has_span(self) -> bool:
        return all(each.has_span() for each in self.above)

    async def ask(self, awaited: bool) -> None:
        """Run the before-hooks, and set `sent`.

        Raises a denial in the form that the client needs.
        """
        self.was_asked = True
        if self.has_hooks and tool_ledger.awaits_results():
            self._check_results()
        try:
            if self.route.has_answer:
                await self.start(awaited)
            elif self.has_hooks:
                await self._ask_guards_alone(awaited)
        except HookDenied as denial:
            self.denied(denial)

    async def _ask_guards_alone(self, awaited: bool) -> None:
        """Ask the guards about a request that has no answer to read, without starting a span."""
        await self._lifecycle.ask_guards_alone(awaited)
        self.before()
        if self.route is routes.WEBRTC_CALL and default.table.guards("before_llm"):
            unguarded("before_llm", "not_asked", _WEBRTC, self.given.host)

    @contained
    def _check_results(self) -> None:
        """Warn if the request has the result of a tool call that no guard was asked about."""
        wanted_calls.check_results(list(self.format.results(bodies.parsed(self.given.body))))

    def before(self) -> None:
        """Apply the hooks' changes to `sent`. If they can't be applied, deny the request."""
        if not default.table.guards("before_llm"):
            return
        state = vars(self.data)  # It lacks the fields that no hook has read.
        read = ((name, state[name]) for name in self.rewritable if name in state)
        changes = {k: v for k, v in read if differs(v, value_of(self._offered.get(k)))}
        if not changes:
            return
        try:
            self.sent = self._changed_message(changes)
        except Exception as error:
            let_through(error)
            self.refuse("the hooks' change can't be made in this request", error)

    def _changed_message(self, changes: dict[str, Any]) -> Message:
        host, path, raw = self.given
        body = bodies.parsed(raw)
        if "model" in changes and (found := self.route.model_in(path)):
            name = quote(changes.pop("model"), safe="@")
            path = path[: found.start(1)] + name + path[found.end(1) :]
        self.format.change(body, changes)
        return Message(host, path, json.dumps(body, default=_as_json).encode())

    def refuse(self, reason: str, error: BaseException | None = None) -> None:
        """Deny on our own account, because going on would bypass a guard or undo its change."""
        payload = getattr(self._lifecycle, "data", None)
        denial = HookDenied(Decision("deny", payload, reason, "otelhooks", error))
        if self.is_open():
            run_now(self.end(error=denial, awaited=False))
        self.denied(denial)

    def is_open(self) -> bool:
        """Whether its operation has begun, and not ended. A fetch begins only with its answer."""
        return self._lifecycle.is_open()

    def attempt_failed(self, error: BaseException) -> None:
        """End as failed, unless a client is there that may send the same request again."""
        self._failure, client = error, outermost_client()
        if client is None or not isinstance(error, Exception):
            self.no_retry(None)
            return
        earlier, client.failed_attempt = client.failed_attempt, self
        if earlier is not None:
            earlier.no_retry(None)

    def no_retry(self, raised: BaseException | None) -> None:
        """End as failed. The client's own exception, `raised`, names the failure best."""
        error = raised if isinstance(raised, Exception) else self._failure
        del self._failure
        run_now(self._end(error, awaited=False))

    # The answer.

    def framing(self, content_type: str) -> Framing:
        return framing_for(content_type, is_asked_to_stream=bool(self.settings.get("stream")))

    def is_guarded(self) -> bool:
        """Whether a guard must see the answer before the program acts on it."""
        return self.has_hooks and bool(
            self._has_text_guard() or default.table.guards("before_tool")
        )

    def is_enforced(self) -> bool:
        """False if every guard of the answer is a dry run, which must not make us refuse it."""
        guards = (*default.table.guards("after_llm"), *default.table.guards("before_tool"))
        return not all(each.is_passive for each in guards)

    def guards_need_the_cut_part(self, answer: Answer) -> bool:
        """Whether a guard would have to see a part of the answer that was too long to keep."""
        guards = default.table.guards("after_llm", self._lifecycle.fields["model"])
        for call in answer.calls.values():
            if call.arguments.is_closed and self._asks_at_the_answer(call.name):
                guards += default.table.guards("before_tool", call.name)
        return not all(each.is_passive for each in guards)

    def is_content_used(self) -> bool:
        """Whether a subscriber or a backend gets the text or calls of the answer, or its run."""
        events = ("after_llm", "after_tool", "after_agent", "interaction", "on_error")
        probe = probes.active
        return any(map(default.table.route, events)) or bool(probe and probe.exports_answers())

    def must_wait(self, answer: Answer) -> bool:
        """Whether to hold back the rest: the program could act on it before the guards answer."""
        if answer.finish_reason is not None or answer.is_over:
            return True
        return any(self._asks_at_the_answer(call.name) for call in answer.calls.values())

    async def judge(self, answer: Answer, awaited: bool) -> None:
        """Run the after-hooks on a whole answer, and apply their changes. Raises as `ask` does."""
        try:
            if await self._begin_fetched(answer, awaited):
                await self._judge(answer, awaited)
        except HookDenied as denial:
            self.denied(denial)

    async def _judge(self, answer: Answer, awaited: bool) -> None:
        self._answer = answer
        self.returned(answer)
        if answer.is_pending and answer.id and not (answer.calls or self.results["response"]):
            pending_answers[answer.id] = True
            self.ends_as("allow")
        if self._has_text_guard():  # The first choice is asked about as the operation ends.
            for number in [number for number in answer.choices if number]:
                text = {"response": answer.choices[number].text()}
                self._change_text(number, await self._lifecycle.ask_guards_again(text, awaited))
        await self._end(None, awaited)
        if self._ending.has_result:
            self._change_text(0, self.data)
            warn_of_changes(self.data, {"tool_calls": self._calls_as_given})

    def returned(self, result: Answer) -> None:
        fields = result.fields()
        self._calls_as_given = (
            copied(fields["tool_calls"]) if self._has_text_guard() else fields["tool_calls"]
        )
        if self.tokens_were_counted:
            fields["usage"] = None
        self.set(**fields)
        if result.error:
            self.failed(result.error)

    def end_early(self, answer: Answer, error: BaseException) -> None:
        """End with a part of the answer: the program stopped reading, or the connection failed."""
        if not self.is_open():
            return
        contained(self.returned)(answer)
        is_whole = answer.finish_reason is not None and not isinstance(error, Exception)
        run_now(self._end(None if is_whole else error, awaited=False, is_late=True))

    async def _begin_fetched(self, answer: Answer, awaited: bool) -> bool:
        """Start the operation of a fetch, and return False if the fetch brought nothing.

        Any other exchange has started already. A fetched answer's tokens count only the first time.
        """
        if self.route is not routes.FETCH:
            return True
        if not ((answer.finish_reason and answer.model) or answer.calls or answer.choices):
            return False
        self.tokens_were_counted = answer.is_pending or not pending_answers.get(str(answer.id))
        if not self.tokens_were_counted:
            pending_answers[str(answer.id)] = False
        self._lifecycle.fields["model"] = answer.model or ""
        await self._lifecycle.begin(awaited, asks=False)
        return True

    def _has_text_guard(self) -> bool:
        return self.has_hooks and bool(
            default.table.guards("after_llm", self._lifecycle.fields["model"])
        )

    def _asks_at_the_answer(self, name: str) -> bool:
        """Whether this tool's guards must be asked now, since no seam will ask them later."""
        if name not in self._asked_at_the_answer:
            is_guarded = bool(default.table.guards("before_tool", name))
            is_later = is_guarded and wanted_calls.is_asked_later(name, self._is_covered)
            self._asked_at_the_answer[name] = is_guarded and not is_later
        return self._asked_at_the_answer[name]

    def _change_text(self, number: int, payload: Any) -> None:
        """Write a hook's change to the text of one choice into the answer, or warn if we can't."""
        text = self._answer.choices[number]
        if not self._has_text_guard() or not differs(payload.response, text.text()):
            return
        if self._answer.can_change_text and text.replace(str(payload.response or "")):
            self.answer_is_changed = True
        else:
            warn_of_changes(payload, {"response": text.text()})

    def _wanted_calls(self) -> list[WantedCall]:
        calls = list(self._answer.calls.values())
        is_guarded = any(default.table.guards("before_tool", call.name) for call in calls)
        schemas = self._schemas() if is_guarded else {}
        self._calls: dict[int, ToolUse] = {}
        wanted = []
        for call in calls:
            each = WantedCall(call.name, call.parsed(), call.id, self.format.key(call))
            each.schema, each.is_offered = schemas.get(call.name), call.name in schemas
            each.ran_at_provider = call.ran_at_provider
            self._calls[id(each)] = call
            wanted.append(each)
        return wanted

    def _schemas(self) -> dict[str, Any]:
        return self.format.schemas(bodies.parsed(self.sent.body or b"{}"))

    def _change_call(self, call: WantedCall, arguments: dict[str, Any]) -> None:
        if not self._calls[id(call)].change(arguments):
            self.refuse(f"the hooks' change to the arguments of {call.name} can't be made here")
        self.answer_is_changed = True


def _read_field(reader: Any, body: bytes) -> Any:
    return reader(bodies.parsed(body))


def _as_json(value: Any) -> Any:
    """Serialise a client's own message object, which a hook may have added."""
    return value.model_dump(mode="json", exclude_unset=True)
