"""PromQL, LogQL and TraceQL, built from the names that otelhooks exports."""

from otelhooks.telemetry import names

_SERVICE = 'service_name=~"$service"'


def label(name: str) -> str:
    return name.replace(".", "_")


def series(metric: names.Metric, part: str = "count", where: str = "") -> str:
    """`part` is a histogram's count, sum or bucket."""
    unit = "_seconds" if metric.unit == "s" else ""
    matchers = ", ".join(filter(None, (_SERVICE, where)))
    return f"{label(metric.name)}{unit}_{part if metric.buckets else 'total'}{{{matchers}}}"


def one_of(name: str, *values: str) -> str:
    return f'{label(name)}=~"{"|".join(values)}"'


def rate(selector: str, *by: str) -> str:
    return f"sum by ({', '.join(map(label, by))}) (rate({selector}[$__rate_interval]))"


def total(selector: str, *by: str) -> str:
    """Over the dashboard's range. Unlike `increase`, it sees a process that exported only once."""
    highest = f"max_over_time({selector}[$__range])"
    new = f"{highest} - {selector} offset $__range or {highest}"
    return f"sum by ({', '.join(map(label, by))}) ({new})"


def p95(metric: names.Metric, *by: str) -> str:
    return f"histogram_quantile(0.95, {rate(series(metric, 'bucket'), 'le', *by)})"


def mean(metric: names.Metric, *by: str) -> str:
    return f"{total(series(metric, 'sum'), *by)} / {total(series(metric), *by)}"


def traces(condition: str) -> str:
    """In backticks, since `:regex` puts a backslash before a dot or a hyphen in a name."""
    return f"{{resource.service.name =~ `${{service:regex}}` && {condition}}}"


def events(condition: str, *shown: str) -> str:
    line = " ".join(f"{{{{.{label(name)}}}}}" for name in (names.EVENT, *shown))
    return f'{{{_SERVICE}}} | {condition} | line_format "{line}"'
