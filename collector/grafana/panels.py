"""The four kinds of panel that the dashboards use."""

from typing import Any

from grafana_foundation_sdk.builders import (
    bargauge,
    common,
    logs,
    loki,
    prometheus,
    table,
    tempo,
    timeseries,
)
from grafana_foundation_sdk.models.common import (
    DataSourceRef,
    LegendDisplayMode,
    LegendPlacement,
    TooltipDisplayMode,
    VizOrientation,
)

from collector.grafana.queries import label

PROMETHEUS = DataSourceRef("prometheus", "prometheus")
TEMPO = DataSourceRef("tempo", "tempo")
LOKI = DataSourceRef("loki", "loki")

Panel = timeseries.Panel | bargauge.Panel | table.Panel | logs.Panel


def over_time(title: str, unit: str, query: str, *by: str) -> Panel:
    target = _metric(query, by).range().exemplar("_bucket" in query)
    legend = common.VizLegendOptions().show_legend(True).display_mode(LegendDisplayMode.LIST)
    lines = (
        timeseries.Panel()
        .legend(legend.placement(LegendPlacement.BOTTOM))
        .tooltip(common.VizTooltipOptions().mode(TooltipDisplayMode.MULTI))
    )
    return _placed(lines.unit(unit).min(0), title, PROMETHEUS, target)


def ranking(title: str, unit: str, query: str, *by: str) -> Panel:
    target = _metric(f"sort_desc(topk(10, {query} > 0))", by).instant()
    bars = bargauge.Panel().orientation(VizOrientation.HORIZONTAL).unit(unit).min(0)
    named = bars.display_name(" ".join(f"${{__field.labels.{label(name)}}}" for name in by))
    return _placed(named.no_value("None"), title, PROMETHEUS, target)


def trace_list(title: str, query: str) -> Panel:
    target = tempo.Dataquery().query_type("traceql").query(query).limit(20).ref_id("A")
    return _placed(table.Panel(), title, TEMPO, target)


def event_list(title: str, query: str) -> Panel:
    lines = logs.Panel().show_time(True).enable_log_details(True)
    return _placed(lines, title, LOKI, loki.Dataquery().expr(query).ref_id("A"))


def _metric(query: str, by: tuple[str, ...]) -> prometheus.Dataquery:
    legend = " ".join(f"{{{{{label(name)}}}}}" for name in by)
    return prometheus.Dataquery().expr(query).legend_format(legend).ref_id("A")


def _placed(panel: Any, title: str, source: DataSourceRef, target: Any) -> Panel:
    placed: Panel = panel.title(title).datasource(source).with_target(target).span(12).height(8)
    return placed
