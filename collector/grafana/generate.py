"""The dashboards. `make dashboards` writes their JSON."""

from pathlib import Path

from grafana_foundation_sdk.builders.dashboard import Dashboard, DashboardLink, QueryVariable
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models.dashboard import (
    DashboardLinkType,
    VariableOption,
    VariableRefresh,
)

from collector.grafana.panels import PROMETHEUS, Panel, event_list, over_time, ranking, trace_list
from collector.grafana.queries import events, label, mean, one_of, p95, rate, series, total, traces
from otelhooks.telemetry import names as n

FOLDER = Path(__file__).parent / "dashboards"

DENIED = one_of(n.OUTCOME, "deny", "block")
FAILED = one_of(n.OUTCOME, "error", "timeout")


def counts(title: str, selector: str, *by: str) -> Panel:
    return ranking(title, "short", total(selector, *by), *by)


def per_second(title: str, selector: str, *by: str) -> Panel:
    return over_time(title, "ops", rate(selector, *by), *by)


def latency(title: str, metric: n.Metric, *by: str) -> Panel:
    return over_time(title, "s", p95(metric, *by), *by)


def subscribers() -> list[Panel]:
    calls, who = n.HANDLER_DURATION, n.SUBSCRIBER
    return [
        ranking("Who takes most time", "s", total(series(calls, "sum"), who), who),
        latency("Time in a call, p95", calls, who),
        counts("Errors", series(calls, where=FAILED), who, n.EVENT),
        counts("Denials", series(calls, where=DENIED), who, n.EVENT),
        per_second("Calls", series(calls), n.OUTCOME),
        latency("Wait in a loop's backlog, p95", n.HANDLER_WAIT, who),
        trace_list("Traces with a slow subscriber", traces(f"span.{n.SLOW} = true")),
        event_list(
            "Latest denials", events(one_of(n.DECISION, "deny", "block"), n.DECIDED_BY, n.REASON)
        ),
    ]


def agents() -> list[Panel]:
    # Other instrumentors may record the same tokens in this metric, but without our label.
    tokens = series(n.TOKEN_USAGE, "sum", where=one_of(n.SOURCE, ".+"))
    return [
        per_second("Runs", series(n.AGENT_DURATION), n.AGENT_NAME, n.OUTCOME),
        latency("Time in a run, p95", n.AGENT_DURATION, n.AGENT_NAME),
        counts("Tool calls", series(n.TOOL_DURATION), n.TOOL_NAME, n.OUTCOME),
        latency("Time in a tool, p95", n.TOOL_DURATION, n.TOOL_NAME),
        counts("Tokens by agent", tokens, n.AGENT_NAME, n.TOKEN_TYPE),
        counts("Tokens by model", tokens, n.REQUEST_MODEL, n.TOKEN_TYPE),
        per_second(
            "Model calls", series(n.CHAT_DURATION, where=one_of(n.OUTCOME, ".+")), n.OUTCOME
        ),
        latency("Time in a model call, p95", n.CHAT_DURATION, n.REQUEST_MODEL),
        trace_list("Runs", traces(f'span.{n.OPERATION} = "invoke_agent"')),
        trace_list("Traces with a denial", traces(f'span.{n.OUTCOME} =~ "deny|block"')),
    ]


def board() -> list[Panel]:
    stays, where = n.TIME_IN_STATUS, (n.BOARD, n.STATUS)
    move = (n.DATA + field for field in ("task_id", "from_status", "to_status"))
    return [
        per_second("Flow", series(n.EVENTS, where=one_of(n.EVENT, "kanban_task_.*")), n.EVENT),
        ranking("Time in a status, mean", "s", mean(stays, *where), *where),
        latency("Time in a status, p95", stays, *where),
        event_list("Latest moves", events(one_of(n.EVENT, "kanban_task_moved"), *move)),
    ]


def jobs() -> list[Panel]:
    failed = series(n.JOB_DURATION, where=one_of(n.JOB_STATUS, "failed"))
    bad_endings = one_of(n.DATA + "status", "failed", "lost")
    shown = (n.DATA + field for field in ("job_name", "status", "error_type"))
    return [
        per_second("Endings", series(n.JOB_DURATION), n.JOB_STATUS),
        counts("Failures", failed, n.JOB_NAME),
        latency("Wait, p95", n.JOB_WAIT, n.JOB_NAME),
        latency("Run time, p95", n.JOB_DURATION, n.JOB_NAME),
        trace_list("Failed jobs", traces('name =~ "job .*" && status = error')),
        event_list(
            "Failed and lost jobs",
            events(f'{label(n.EVENT)}="job_completed" | {bad_endings}', *shown),
        ),
    ]


def health() -> list[Panel]:
    return [
        counts("Dropped", series(n.DROPPED), n.DROP_ITEM, n.DROP_REASON),
        per_second("Dropping", series(n.DROPPED), n.DROP_REASON),
        counts("Commonest events", series(n.EVENTS), n.EVENT),
        per_second("Events", series(n.EVENTS), n.SOURCE),
    ]


def dashboard(name: str, panels: list[Panel]) -> Dashboard:
    service = (
        QueryVariable("service")
        .datasource(PROMETHEUS)
        .query(f"label_values({label(n.EVENTS.name)}_total, service_name)")
        .refresh(VariableRefresh.ON_TIME_RANGE_CHANGED)
        .multi(True)
        .include_all(True)
        .all_value(".+")
        .current(VariableOption(True, "All", "$__all"))
    )
    others = DashboardLink("").type(DashboardLinkType.DASHBOARDS).tags(["otelhooks"])
    built = (
        Dashboard(f"otelhooks: {name}")
        .uid(f"otelhooks-{name}")
        .tags(["otelhooks"])
        .time("now-30m", "now")
        .refresh("10s")
        .with_variable(service)
        .link(others.keep_time(True).include_vars(True))
    )
    for number, panel in enumerate(panels, 1):
        built.with_panel(panel.id(number))
    return built


def files() -> dict[str, str]:
    encode = JSONEncoder(sort_keys=True, indent=2).encode
    return {
        f"{panels.__name__}.json": encode(dashboard(panels.__name__, panels()).build()) + "\n"
        for panels in (subscribers, agents, board, jobs, health)
    }


if __name__ == "__main__":
    for file, text in files().items():
        (FOLDER / file).write_text(text)
