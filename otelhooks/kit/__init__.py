"""What an integration is made of. The built-in ones use nothing else, and neither need yours.

docs/how-to/adding-an-integration.md has a worked example.
docs/reference/kit.md has a line on each name.
"""

from otelhooks.boards.changes import Change, announce_changes
from otelhooks.core.blocks import asynccontextmanager, contextmanager
from otelhooks.core.context import holding
from otelhooks.core.dispatch import run_now
from otelhooks.core.faults import contained
from otelhooks.core.interrupts import let_through, suppress
from otelhooks.core.payloads import given as fields_of
from otelhooks.core.probes import Outcome
from otelhooks.core.results import Decision, HookDenied
from otelhooks.core.text import Private
from otelhooks.jobs.job import (
    Job,
    JobEnding,
    Stamp,
    current_carrier,
    short_lived_forks,
)
from otelhooks.kit.arguments import Conversion, defaults_of, plain
from otelhooks.kit.calls import Failed, LibraryCall
from otelhooks.kit.commits import after_django_commit
from otelhooks.kit.converting import ConvertingToolCall, ValidatedFunction
from otelhooks.kit.models import ModelRequest
from otelhooks.kit.runs import AgentRun, text_of
from otelhooks.kit.senders import ClientCall, LiveSession
from otelhooks.kit.threads import carried_operation, on_callers_loop
from otelhooks.kit.tools import ToolCall
from otelhooks.patching.buses.event import LibraryEvent
from otelhooks.patching.buses.hooks import LibraryHooks
from otelhooks.patching.buses.subscribers import Verdict
from otelhooks.patching.buses.systems.signal_names import signal_name
from otelhooks.patching.buses.systems.stored import StoredListeners
from otelhooks.patching.buses.systems.system import EventSystem, without_stand_ins
from otelhooks.patching.buses.users_code import called_from
from otelhooks.patching.in_order import report_dropped
from otelhooks.patching.introspect import arguments_of, field, replace_argument
from otelhooks.patching.proxies import Overlay, is_proxy, rebound, without_stand_in
from otelhooks.patching.recompile import body_within
from otelhooks.patching.seams import Integration, Seam, after, in_subclasses, seams, timing_seams
from otelhooks.telemetry.sdk.instrumentors import is_traced_by_another, libraries_have_spans

__all__ = [  # noqa: RUF022
    # Saying what to wrap.
    "Integration",
    "Seam",
    "seams",
    "timing_seams",
    "body_within",
    "in_subclasses",
    "after",
    "contained",
    "let_through",
    "suppress",
    "contextmanager",
    "asynccontextmanager",
    "is_proxy",
    # A library's call as an operation.
    "LibraryCall",
    "AgentRun",
    "ToolCall",
    "Conversion",
    "ConvertingToolCall",
    "ValidatedFunction",
    "ModelRequest",
    "ClientCall",
    "LiveSession",
    "Failed",
    "HookDenied",
    "is_traced_by_another",
    "libraries_have_spans",
    "on_callers_loop",
    "carried_operation",
    # A library's event, with its timed subscribers.
    "LibraryEvent",
    "LibraryHooks",
    "Verdict",
    "Outcome",
    "Decision",
    "Private",
    "Overlay",
    "rebound",
    "run_now",
    # An event system, with its timed subscribers.
    "EventSystem",
    "StoredListeners",
    "signal_name",
    "called_from",
    "without_stand_in",
    "without_stand_ins",
    # A job.
    "Job",
    "JobEnding",
    "Stamp",
    "current_carrier",
    "short_lived_forks",
    # A board change.
    "Change",
    "announce_changes",
    "report_dropped",
    "after_django_commit",
    # Reading a library's calls and objects.
    "arguments_of",
    "defaults_of",
    "plain",
    "replace_argument",
    "field",
    "fields_of",
    "text_of",
    "holding",
]
