"""A question about an event object of the caller's, which reads the hooks' changes back from it."""

from otelhooks.core import events, payloads
from otelhooks.core.agent_payloads import RunInput
from otelhooks.core.decisions import APPROVER, Question, settle
from otelhooks.core.emission import Ending
from otelhooks.core.registry import HookRegistry
from otelhooks.core.results import Decision, StepAbortError
from otelhooks.core.subscriptions import Subscription
from otelhooks.operations import current

Propagated = tuple[type[BaseException], ...]


async def trigger(name: str, event: object, propagated: Propagated, registry: HookRegistry) -> None:
    if isinstance(event, payloads.HookInput):
        event.event_name = name
    if isinstance(event, RunInput):
        payloads.update(event, {k: v for k, v in current.ids().items() if not getattr(event, k)})
    question = _Trigger(name, payloads.given(event))
    question.payload, question.propagated, question.awaited = event, propagated, True
    decision = await settle(question, registry)
    if question.raised is not None:
        raise question.raised
    if not decision and question.enforces():
        payloads.update(event, {"cancel": True})


class _Trigger(Question):
    propagated: Propagated = ()
    raised: BaseException | None = None

    def enforces(self) -> bool:
        """The caller can only learn of a denial from `cancel`, or from an exception."""
        return self.raised is not None or hasattr(self.payload, "cancel")

    def fails_closed(self, hook: Subscription) -> bool:
        is_guard = self.name == events.HookEvent.BEFORE_TOOL or hook.id == APPROVER
        return is_guard and not hook.fail_open

    def failed(self, subscription: Subscription, error: BaseException) -> Ending:
        if not subscription.observe and isinstance(error, (StepAbortError, *self.propagated)):
            self.raised = error
            if not isinstance(error, StepAbortError):
                reason, by = f"raised {type(error).__name__}", subscription.subscriber.name
                self.stopped, self.decision = True, Decision("block", self.payload, reason, by)
                return "block", None, reason
        return super().failed(subscription, error)
