"""`--since` and `--until`, and a recording compared with itself."""

import json
from bisect import bisect_left
from datetime import UTC, datetime
from urllib.parse import urlencode
from urllib.request import urlopen

import pytest

from otelhooks.telemetry import names
from tests.support.otlp_lines import MS, START, attributes, emitted, hook, write
from tests.support.viewing import viewing


def at(milliseconds):
    return datetime.fromtimestamp((START + milliseconds * MS) / 1e9, UTC).isoformat()


def write_metric(file, start, end, times, is_cumulative=False):
    """One point of the subscriber "quiet". All times are in milliseconds."""
    bounds, seconds = names.HANDLER_DURATION.buckets, [time / 1000 for time in times]
    places = [bisect_left(bounds, each) for each in seconds]
    point = {
        "attributes": attributes(
            {names.SUBSCRIBER: "quiet", names.EVENT: "a.b", names.OUTCOME: "allow"}
        ),
        "startTimeUnixNano": str(START + start * MS),
        "timeUnixNano": str(START + end * MS),
        "count": len(seconds),
        "sum": sum(seconds),
        "min": min(seconds),
        "max": max(seconds),
        "explicitBounds": bounds,
        "bucketCounts": [places.count(place) for place in range(len(bounds) + 1)],
    }
    histogram = {"dataPoints": [point], "aggregationTemporality": 1 + is_cumulative}
    metric = {"name": names.HANDLER_DURATION.name, "histogram": histogram}
    file.parent.mkdir(exist_ok=True)
    with file.open("a") as out:
        print(
            json.dumps({"resourceMetrics": [{"scopeMetrics": [{"metrics": [metric]}]}]}), file=out
        )


@pytest.fixture
def deploy(file):
    """A subscriber takes 2 ms a call until 1,000 ms, and 20 ms from then on."""
    write(file, *(hook("mail", start, start + 2) for start in range(0, 1000, 100)))
    write(file, *(hook("mail", start, start + 20) for start in range(1000, 1500, 100)))


@pytest.fixture
def in_json(programs):
    return lambda *flags: json.loads(programs.otelhooks("report", "out", "--json", *flags).stdout)


def test_until_and_since_put_each_call_on_one_side(deploy, in_json):
    (before,) = in_json("--until", at(1000))["subscribers"]
    (after,) = in_json("--since", at(1000))["subscribers"]
    (between,) = in_json("--since", at(900), "--until", at(1021))["subscribers"]
    assert [(row["calls"], row["max"]) for row in (before, after, between)] == [
        (10, 0.002),
        (5, 0.02),
        (2, 0.02),
    ]


@pytest.mark.parametrize("same", ["out", "./out/", "out/a.jsonl"])
def test_a_recording_is_compared_with_its_own_part_before_since(deploy, in_json, same):
    (change,) = in_json("--since", at(1000), "--until", at(1300), "--against", same)["against"]
    assert (change["calls_before"], change["calls_after"]) == (10, 3)
    assert (change["before"], change["max_before"]) == pytest.approx((0.002, 0.002))
    assert (change["after"], change["max_after"]) == pytest.approx((0.02, 0.02))


@pytest.mark.parametrize(
    ("flags", "says"),
    [
        ([], "say where to cut"),
        (["--since", at(0)], "on the side before --since, the recording begins at"),
        (["--since", at(910), "--until", at(990)], "nothing happened from"),
    ],
)
def test_a_comparison_with_an_empty_side_is_an_error(deploy, programs, flags, says):
    check = ("--against", "out", "--fail-slower", "20%", "--markdown")
    result = programs.otelhooks("report", "out", *check, *flags, status=2)
    assert says in result.stderr and not result.stdout


def test_a_window_with_events_and_no_calls_fails_the_check(deploy, file, programs):
    write(file, emitted("a.b", 5000))
    flags = ("--since", at(4000), "--fail-over", "1h")
    assert "nothing to check" in programs.otelhooks("report", "out", *flags, status=1).stderr


def test_calls_that_a_metric_counted_across_the_edge_are_said_to_be_left_out(
    file, programs, in_json
):
    for second, calls in enumerate((10, 7, 20)):
        write_metric(file, second * 1000, second * 1000 + 999, [2] * calls)
    found = in_json("--until", at(1500))
    assert (found["subscribers"][0]["calls"], found["window"]["calls_left_out"]) == (10, 7)
    assert "edge: 7 calls" in programs.otelhooks("report", "out", "--since", at(1500)).stdout
    assert "edge" not in programs.otelhooks("report", "out", "--until", at(1000)).stdout


def test_a_slow_call_at_the_edge_does_not_make_the_others_look_quick(file, in_json):
    write_metric(file, 0, 999, [2] * 100)
    write_metric(file, 1000, 1999, [150, 2])
    write(file, hook("quiet", 1100, 1250))
    write_metric(file, 2000, 2999, [2] * 100)
    (change,) = in_json("--since", at(1500), "--against", "out")["against"]
    assert (change["before"], change["after"]) == pytest.approx((0.002, 0.002))


def test_a_maximum_that_a_cumulative_metric_hides_is_said_to_be_unsure(file, programs):
    write_metric(file, 0, 999, [90, 1], is_cumulative=True)
    write_metric(file, 0, 2999, [90, 1, 45, 1], is_cumulative=True)
    assert "may be too low" in programs.otelhooks("report", "out", "--since", at(1500)).stdout
    assert "may be too low" not in programs.otelhooks("report", "out", "--until", at(1500)).stdout


def test_fail_over_catches_a_call_that_is_known_only_by_its_bucket(file, programs):
    write_metric(file, 0, 999, [90, 1], is_cumulative=True)
    write_metric(file, 0, 2999, [90, 1, 60, 1], is_cumulative=True)
    flags = ("report", "out", "--since", at(1500), "--fail-over")
    assert "quiet took over 50 ms" in programs.otelhooks(*flags, "50ms", status=1).stderr
    programs.otelhooks(*flags, "100ms")


def test_fail_over_fails_if_the_limit_is_in_the_bucket_of_a_hidden_maximum(file, programs):
    write_metric(file, 0, 999, [90, 1], is_cumulative=True)
    write_metric(file, 0, 2999, [90, 1, 45, 1], is_cumulative=True)
    flags = ("report", "out", "--since", at(1500), "--json", "--fail-over")
    found = json.loads(programs.otelhooks(*flags, "40ms", status=1).stdout)
    (check,) = found["checks"]
    assert (check["flag"], check["passed"]) == ("--fail-over 40ms", False)
    assert check["failures"][0].startswith("quiet may have taken over 40 ms: 1 call without")
    assert found["window"]["max_may_be_too_low"] == ["quiet"]
    assert json.loads(programs.otelhooks(*flags, "50ms").stdout)["checks"][0]["passed"]


def test_fail_over_fails_if_a_call_over_the_limit_may_lie_on_either_side_of_an_edge(file, programs):
    write(file, hook("mail", 1600, 1601))
    write_metric(file, 1000, 1999, [90])
    flags = ("report", "out", "--fail-over", "50ms")
    for window in (("--since", at(1500)), ("--until", at(1700))):
        assert "quiet may have" in programs.otelhooks(*flags, *window, status=1).stderr
        programs.otelhooks(*flags, *window, "--ignore", "quiet")


def test_fail_over_passes_calls_in_the_limits_bucket_that_are_known_to_be_under_it(file, programs):
    flags = ("report", "out", "--fail-over", "40ms")
    write_metric(file, 0, 999, [30], is_cumulative=True)
    write_metric(file, 0, 4999, [30, 90], is_cumulative=True)
    programs.otelhooks(*flags, "--until", at(2000))  # By the longest call so far.
    write_metric(file, 0, 7999, [30, 90, 35], is_cumulative=True)
    write(file, hook("quiet", 7100, 7135))
    programs.otelhooks(*flags, "--since", at(6000))  # By its span.


def test_until_says_that_it_misses_tasks_which_moved_later(file, programs):
    write(file, emitted("kanban_task_created", 0, task_id="1", status="todo"))
    write(
        file, emitted("kanban_task_moved", 9000, task_id="1", from_status="todo", to_status="done")
    )
    assert "moved again" in programs.otelhooks("report", "out", "--until", at(5000)).stdout
    assert "moved again" not in programs.otelhooks("report", "out", "--until", at(9001)).stdout


@pytest.mark.parametrize(("until", "says"), [(1000, "2.0 ms"), (-5, "The window is empty")])
def test_view_opens_on_the_window(deploy, programs, until, says):
    with viewing(programs, "out", "--no-open", "--until", at(until)) as url:
        server, _, address = url.partition("#")
        address = address.replace("/?", "/subscribers?")
        with urlopen(f"{server}page?{urlencode({'at': address})}") as reply:
            page = reply.read().decode()
    assert says in page and "120 ms" not in page  # The total of the whole recording.


def test_view_refuses_a_window_that_ends_before_it_begins(deploy, programs):
    flags = ("--no-open", "--since", "1m", "--until", "2m")
    assert "must be later" in programs.otelhooks("view", "out", *flags, status=2).stderr


def test_a_call_that_crosses_the_edge_counts_once_where_it_ends(file, programs):
    write(file, hook("quiet", 0, 1), hook("quiet", 1000, 5500))
    write_metric(file, 0, 900, [1])
    write_metric(file, 5000, 5900, [4500])

    def figures(*window):
        done = programs.otelhooks("report", file.parent, "--json", *window)
        (row,) = json.loads(done.stdout)["subscribers"]
        return row["calls"], row["total"]

    assert figures("--until", at(3000)) == (1, 0.001)
    assert figures("--since", at(3000)) == (1, 4.5)
