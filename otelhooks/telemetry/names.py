"""Every name that otelhooks exports. Each is a contract, listed in docs/reference/telemetry.md."""

from typing import NamedTuple

SCOPE = "otelhooks"

EVENT_PREFIX = "otelhooks."
EMIT_SPAN = "emit "
HOOK_SPAN = "hook "
STALLED_SPAN = "stalled "
HOLDER_SPAN = "hooks of "

EVENT = "otelhooks.event"
SOURCE = "otelhooks.source"
DATA = "otelhooks.data."
SUBSCRIBER = "otelhooks.subscriber"
LOCATION = "otelhooks.subscriber.location"
OUTCOME = "otelhooks.outcome"
REASON = "otelhooks.reason"
DECISION = "otelhooks.decision"
DECIDED_BY = "otelhooks.decided_by"
ENFORCED = "otelhooks.enforced"
FAILED_OPEN = "otelhooks.failed_open"
OWN_MS = "otelhooks.own_ms"
PLUGIN_LABEL = "otelhooks.plugin.label"
PLUGIN_VERSION = "otelhooks.plugin.version"
SLOW = "otelhooks.slow"
QUEUE_WAIT = "otelhooks.queue_wait_ms"
QUEUED_BEHIND = "otelhooks.queued_behind"
CAUSE = "otelhooks.cause"
SLOW_AT = "otelhooks.slow_at"
WAITED_ON = "otelhooks.waited_on"
QUERIES = "otelhooks.queries"
REPEATED_QUERIES = "otelhooks.repeated_queries"
QUERY_AT = "otelhooks.query_at"
CALL_ID = "otelhooks.call.id"
RESENT = "otelhooks.resent"
JOB_NAME = "otelhooks.job.name"
JOB_STATUS = "otelhooks.job.status"
BOARD = "otelhooks.kanban.board"
STATUS = "otelhooks.kanban.status"
UNGUARDED_REASON = "otelhooks.unguarded.reason"
DROP_REASON = "otelhooks.dropped.reason"
DROP_ITEM = "otelhooks.dropped.item"

OTHER = "(other)"
"""The value of every label of the series that takes in what is past a metric's cap."""

COMPUTING = "computing"
WAITING = "waiting"
BLOCKING_LOOP = "blocking_loop"
QUEUED = "queued"

DATABASE = "database"
HTTP = "http"
SUBPROCESS = "subprocess"
FILE = "file"
LOCK = "lock"
SLEEP = "sleep"

CODE_STACK = "code.stacktrace"
CODE_FUNCTION = "code.function.name"
CODE_FILE = "code.file.path"
CODE_LINE = "code.line.number"
ERROR_TYPE = "error.type"
EXCEPTION_TYPE = "exception.type"
EXCEPTION_MESSAGE = "exception.message"
EXCEPTION_STACKTRACE = "exception.stacktrace"

OPERATION = "gen_ai.operation.name"
AGENT_NAME = "gen_ai.agent.name"
CONVERSATION_ID = "gen_ai.conversation.id"
PROVIDER = "gen_ai.provider.name"
REQUEST_MODEL = "gen_ai.request.model"
RESPONSE_MODEL = "gen_ai.response.model"
INPUT_TOKENS = "gen_ai.usage.input_tokens"
OUTPUT_TOKENS = "gen_ai.usage.output_tokens"
CACHE_READ_TOKENS = "gen_ai.usage.cache_read.input_tokens"
CACHE_WRITE_TOKENS = "gen_ai.usage.cache_creation.input_tokens"
REASONING_TOKENS = "gen_ai.usage.reasoning.output_tokens"
FINISH_REASONS = "gen_ai.response.finish_reasons"
TOKEN_TYPE = "gen_ai.token.type"
SYSTEM_INSTRUCTIONS = "gen_ai.system_instructions"
INPUT_MESSAGES = "gen_ai.input.messages"
OUTPUT_MESSAGES = "gen_ai.output.messages"
TOOL_NAME = "gen_ai.tool.name"
TOOL_CALL_ID = "gen_ai.tool.call.id"
TOOL_ARGUMENTS = "gen_ai.tool.call.arguments"
TOOL_RESULT = "gen_ai.tool.call.result"


class Metric(NamedTuple):
    """A histogram if it has `buckets`, and else a counter."""

    name: str
    unit: str
    description: str
    buckets: tuple[float, ...] = ()


_CALLS = (
    *(3e-6, 1e-5, 3e-5, 1e-4, 3e-4, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05),
    *(0.1, 0.25, 0.5, 1, 2.5, 5, 10, 60),
)
_JOBS = (0.001, 0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 900, 3600)
_STAYS = (0.1, 0.5, 1, 5, 15, 60, 300, 900, 3600, 14400, 86400, 604800)

EVENTS = Metric("otelhooks.events", "{event}", "Events fired")
DENIALS = Metric("otelhooks.denials", "{denial}", "Decisions that were to deny or block")
UNGUARDED = Metric("otelhooks.unguarded", "{call}", "Calls that a guard was not asked about")
DROPPED = Metric("otelhooks.dropped", "{item}", "Events, deliveries, spans and logs that were lost")
HANDLER_DURATION = Metric("otelhooks.handler.duration", "s", "Time in one subscriber call", _CALLS)
HANDLER_WAIT = Metric("otelhooks.handler.wait", "s", "Time in a loop's backlog", _CALLS)
HANDLER_QUERIES = Metric(
    "otelhooks.handler.queries",
    "{query}",
    "SQL queries from one line in one call",
    (1, 10, 100, 1000),
)
JOB_DURATION = Metric("otelhooks.job.duration", "s", "Time from a job's start to its end", _JOBS)
JOB_WAIT = Metric("otelhooks.job.wait", "s", "Time from a job's submission to its start", _JOBS)
TIME_IN_STATUS = Metric(
    "otelhooks.kanban.time_in_status", "s", "Time that a task spent in a status", _STAYS
)

_REQUESTS = tuple(round(0.01 * 2**n, 2) for n in range(14))
_RUNS = tuple(round(0.1 * 2**n, 1) for n in range(13))
_TOKENS = tuple(4**n for n in range(14))

CHAT_DURATION = Metric("gen_ai.client.operation.duration", "s", "Time in a model call", _REQUESTS)
TOOL_DURATION = Metric("gen_ai.execute_tool.duration", "s", "Time in a tool call", _REQUESTS)
AGENT_DURATION = Metric("gen_ai.invoke_agent.duration", "s", "Time in an agent's run", _RUNS)
TOKEN_USAGE = Metric("gen_ai.client.token.usage", "{token}", "Tokens in a model call", _TOKENS)
