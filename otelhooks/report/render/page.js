"use strict";
// Recorded text only ever becomes a text node or a title, never markup.

const report = JSON.parse(document.getElementById("report").textContent);
const STATUS_COLOURS = ["#5b83c4", "#e09a36", "#9370cf", "#48a7b8", "#a08458", "#8c939b"];
const ENDING_COLOURS = new Map([["done", "#3f9e78"], ["blocked", "#c9566b"], ["failed", "#cf3434"]]);

function element(tag, properties = {}, ...children) {
  const { style, ...rest } = properties;
  const made = Object.assign(document.createElement(tag), rest);
  Object.assign(made.style, style);
  made.append(...children.flat().filter((child) => child || child === 0));
  return made;
}
const div = (className, ...children) => element("div", { className }, ...children);
const note = (text) => element("p", { className: "dim" }, text);
const number = (count) => count.toLocaleString("en");
const some = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const sum = (values) => values.reduce((a, b) => a + b, 0);
const percent = (share) => `${100 * share}%`;
const nearby = (path) => (path?.startsWith(report.here) ? path.slice(report.here.length) : path);

function duration(seconds) {
  for (const [unit, size] of [["h", 3600], ["min", 60], ["s", 1], ["ms", 1e-3]]) {
    if (seconds >= size) return `${(seconds / size).toFixed(seconds / size >= 10 ? 0 : 1)} ${unit}`;
  }
  return `${Math.round(seconds * 1e6)} µs`;
}

// Tables. A column is [heading, the value to sort by, how to show it].

function table(columns, rows, sortedBy) {
  const body = element("tbody");
  const className = (column) => (typeof column[1](rows[0]) === "string" ? "words" : "");
  const cell = (column, row) => element("td", { className: className(column) }, (column[2] ?? column[1])(row));
  const headings = columns.map((column, at) =>
    element("th", { className: className(column), scope: "col" }, element("button", { onclick: () => sort(at) }, column[0])),
  );

  function sort(at) {
    const [, key] = columns[at];
    const was = headings[at].ariaSort;
    const rising = was ? was === "descending" : className(columns[at]) === "words";
    headings.forEach((heading) => (heading.ariaSort = null));
    headings[at].ariaSort = rising ? "ascending" : "descending";
    const sorted = [...rows].sort((a, b) => ((key(a) > key(b)) - (key(a) < key(b))) * (rising ? 1 : -1));
    body.replaceChildren(...sorted.map((row) => element("tr", {}, columns.map((column) => cell(column, row)))));
  }

  sort(columns.findIndex(([heading]) => heading === sortedBy));
  return div("card scroll", element("table", {}, element("thead", {}, element("tr", {}, headings)), body));
}

const counted = (heading, key) => [heading, key, (row) => number(key(row))];

function timed(heading, field, spreadOf = (row) => row) {
  const show = (spread) => {
    if (!spread.buckets.length && !spread[field]) return "–";
    return (spread.estimated && field.startsWith("p") ? "~" : "") + duration(spread[field]);
  };
  return [heading, (row) => spreadOf(row)[field], (row) => show(spreadOf(row))];
}

// Both axes are logarithmic, so that one slow call shows beside a million quick ones.
function distribution(row) {
  const position = (seconds) => Math.log10(Math.max(seconds ?? 200, 1e-6) / 1e-6) / Math.log10(2e8);
  const tallest = Math.log1p(Math.max(...row.buckets.map((bucket) => bucket.count)));
  const bars = row.buckets.map(({ above, up_to, count }) =>
    element("i", {
      className: row.slow && (up_to ?? Infinity) >= row.max ? "slow" : "",
      title: `${some(count, "call")} ${up_to ? `from ${duration(above)} to ${duration(up_to)}` : `over ${duration(above)}`}`,
      style: {
        left: percent(position(above)),
        width: `calc(${percent(position(up_to) - position(above))} - 1px)`,
        height: percent(0.15 + (0.85 * Math.log1p(count)) / tallest),
      },
    }),
  );
  return div("spread", bars);
}

// Lanes, for waterfalls and the board.

function bar(start, seconds, whole, properties) {
  const style = { left: percent(start / whole), width: percent(seconds / whole), ...properties.style };
  return element("i", { ...properties, style });
}
const lane = (label, bars, figure) => div("lane", label, div("track", bars), element("span", {}, figure));
const axis = (whole) => div("lane", div(""), div("axis", element("span", {}, "0"), element("span", {}, duration(whole))), div(""));
const legend = (entries) => div("legend", entries.map(([text, swatch]) => element("span", {}, element("i", swatch), text)));

function waterfall(trace, at) {
  const whole = Math.max(trace.seconds, 1e-9);
  const lanes = trace.spans.map((span) => {
    const title = [span.name, nearby(span.note)].filter(Boolean).join("\n");
    const label = element("span", { title, style: { paddingLeft: `${Math.min(span.depth, 8)}em` } }, span.name);
    return lane(label, bar(span.start, span.seconds, whole, { className: span.kind, title }), duration(span.seconds));
  });
  return element(
    "details",
    { className: "card", open: at < 2 },
    element("summary", {}, element("b", {}, duration(whole)), ` ${trace.spans[0]?.name ?? ""} `, element("span", { className: "place" }, trace.id)),
    lanes,
    axis(whole),
    trace.left_out ? note(`${some(trace.left_out, "shorter span")} left out.`) : null,
  );
}

function timeline() {
  const statuses = [...new Set(report.timelines.flatMap((task) => task.stays.map((stay) => stay.status)))];
  const colour = (status) => ENDING_COLOURS.get(status) ?? STATUS_COLOURS[statuses.indexOf(status) % STATUS_COLOURS.length];
  const swatch = (status) => ({ style: { background: colour(status) } });
  const whole = Math.max(report.seconds, 1e-9);
  const lanes = report.timelines.map(({ task, stays }) =>
    lane(
      element("span", { title: task }, task),
      stays.map(({ status, start, end }) => bar(start, end - start, whole, { ...swatch(status), title: `${status} for ${duration(end - start)}` })),
      stays.length > 1 ? duration(stays.at(-1).start - stays[0].start) : "",
    ),
  );
  return [
    note("The tasks that took longest from their first status to their last."),
    div("card timeline", legend(statuses.map((status) => [status, swatch(status)])), lanes, axis(whole)),
  ];
}

// The page.

function finding(row, headline) {
  const stack = row.stack.map((frame) => `${nearby(frame.file)}:${frame.line} in ${frame.function}`);
  return div(
    "card finding",
    element("p", {}, element("b", {}, row.name), ` ${headline}`),
    stack.length > 1 && element("pre", {}, stack.join("\n")),
    row.advice && note(row.advice),
  );
}

const section = (title, items, build) => items.length > 0 && element("section", {}, element("h2", {}, title), build());
const findings = report.subscribers.map((row, at) => report.findings[at] && finding(row, report.findings[at])).filter(Boolean);
const calls = sum(report.subscribers.map((row) => row.calls));

document.querySelector("main").replaceChildren(
  ...[
    element("h1", {}, "otelhooks report"),
    note(`${some(sum(Object.values(report.events)), "event")} and ${some(calls, "call")} of ${some(report.subscribers.length, "subscriber")}, in ${duration(report.seconds)}.`),
    report.skipped_lines > 0 && note(`Skipped ${some(report.skipped_lines, "torn or unreadable line")}.`),
    section("What was slow", findings, () => findings.slice(0, 5)),
    section("Subscribers", report.subscribers, () => [
      table(
        [
          ["Subscriber", (row) => row.name, (row) => [row.name, div("place", nearby(row.location))]],
          timed("Total", "total"),
          counted("Calls", (row) => row.calls),
          timed("p50", "p50"),
          timed("p95", "p95"),
          timed("Max", "max"),
          counted("Errors", (row) => row.errors),
          counted("Denials", (row) => row.denials),
          ["Calls, 1 µs to 1 min", (row) => row.p95, distribution],
        ],
        report.subscribers,
        "Total",
      ),
      report.subscribers.some((row) => row.estimated) && note("~ is estimated from a histogram. The other figures are exact."),
    ]),
    section("Slowest traces", report.traces, () => [
      legend(["slow", "denied", "failed"].map((kind) => [kind, { className: kind }])),
      ...report.traces.map(waterfall),
    ]),
    section("Denials", report.denials, () =>
      table(
        [
          ["By", (row) => row.by],
          ["Event", (row) => row.event + (row.tools.length ? ` (${row.tools.join(", ")})` : "")],
          ["Reason", (row) => row.reason + (row.enforced ? "" : " [ignored]")],
          counted("Count", (row) => row.count),
        ],
        report.denials,
        "Count",
      ),
    ),
    section("Board", report.statuses, () => [
      table(
        [
          ["Status", (row) => (row.board === "default" ? row.status : `${row.board}: ${row.status}`)],
          timed("Total", "total"),
          counted("Stays", (row) => row.count),
          timed("p50", "p50"),
          timed("p95", "p95"),
          timed("Max", "max"),
          counted("Now there", (row) => row.now_there),
        ],
        report.statuses,
        "Total",
      ),
      ...timeline(),
    ]),
    section("Jobs", report.jobs, () =>
      table(
        [
          ["Job", (row) => row.name],
          ["Ended", (row) => Object.entries(row.endings).map(([status, count]) => `${number(count)} ${status}`).join(", ")],
          timed("Wait p50", "p50", (row) => row.wait),
          timed("Wait max", "max", (row) => row.wait),
          timed("Run p50", "p50", (row) => row.run),
          timed("Run max", "max", (row) => row.run),
        ],
        report.jobs,
        "Run max",
      ),
    ),
    section("Dropped", report.drops, () =>
      table([["Item", (row) => row.item], ["Reason", (row) => row.reason], counted("Count", (row) => row.count)], report.drops, "Count"),
    ),
  ].filter(Boolean),
);
