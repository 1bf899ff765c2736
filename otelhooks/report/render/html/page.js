"use strict";
// The pages come as HTML in which all recorded text is escaped: from the server, or from `saved` in
// a file of `report --html`. This script only chooses one by the address, and keeps it up to date.

const saved = JSON.parse(document.getElementById("saved").textContent);
const [main, form, state] = ["main", "form", "#state"].map((name) => document.querySelector(name));
const WINDOW = ["since", "until"];
const POLL_MS = 700;
const HOLD_MS = 4000;

let latest = { version: "", html: "" };
let turn = 0; // An answer to an earlier turn is out of date.
let pointedAt = -Infinity;
let isHolding = false;
let timer, typing;

// Addresses, such as #/calls?kind=tool&since=10m

function parse(hash) {
  const [path, query] = hash.replace(/^#/, "").split(/\?(.*)/s);
  return { path: path || "/", values: new URLSearchParams(query) };
}
const write = ({ path, values }) => `#${path}${String(values) ? `?${values}` : ""}`;
const here = () => parse(location.hash);

function savedPage(address) {
  const values = [...address.values].filter(([name]) => name !== "span" && name !== "q");
  return savedPages.get(write({ path: address.path, values: new URLSearchParams(values) }));
}
const savedPages = new Map(Object.entries(saved?.pages ?? {}).map(([at, html]) => [write(parse(at)), html]));

function pointLink(link) {
  const address = parse(link.getAttribute("href"));
  if (saved) {
    if (!savedPage(address)) link.removeAttribute("href");
    return;
  }
  if (link.closest("nav") || !WINDOW.some((name) => address.values.has(name))) {
    for (const name of WINDOW) set(address.values, name, here().values.get(name));
  }
  link.setAttribute("href", write(address));
}

const set = (values, name, value) => (value ? values.set(name, value) : values.delete(name));

// What Back restores: `sorting` (for a table's place, its column and 1 or -1), `top` and `link`.
const remember = (more) => history.replaceState({ ...history.state, ...more }, "");

// Drawing.

function draw(isUpdate) {
  const fresh = document.createElement("template");
  fresh.innerHTML = latest.html;
  fresh.content.querySelectorAll("a").forEach(pointLink);
  fresh.content.querySelectorAll("table").forEach((table, place) => sort(table, history.state?.sorting?.[place]));
  if (saved) search(fresh.content, here().values.get("q")?.trim());
  const held = isUpdate ? [...main.querySelectorAll(".list")].filter(isInUse) : [];
  isHolding = held.length > 0;
  patch(main, fresh.content, held);

  const article = main.querySelector("article");
  document.title = `${main.querySelector("h1").textContent} · otelhooks`;
  for (const tab of document.querySelectorAll("nav a")) {
    pointLink(tab);
    tab.ariaCurrent = parse(tab.hash).path === article.dataset.tab ? "page" : null;
  }
  form.elements.period.disabled = !article.dataset.narrows;
}

// New rows push a list down, so that a click or a key would open another row than the one meant.
function isInUse(list) {
  const isPointedAt = list.matches(":hover") && performance.now() - pointedAt < HOLD_MS;
  const isSelected = !getSelection().isCollapsed && list.contains(getSelection().anchorNode);
  return isPointedAt || isSelected || list.querySelector(":focus-visible") !== null;
}

// Changes only what differs, so that focus, selection and opened spans outlast an update.
function patch(old, fresh, held) {
  const [olds, news] = [[...old.childNodes], [...fresh.childNodes]];
  olds.slice(news.length).forEach((node) => node.remove());
  news.forEach((node, at) => {
    const kept = olds[at];
    if (!kept) return old.append(node);
    if (node.nodeName === "DETAILS") {
      node.open = olds.some((other) => other.open && other.dataset.span === node.dataset.span);
    }
    if (held.includes(kept) || kept.isEqualNode(node)) return;
    if (kept.nodeName !== node.nodeName || !node.attributes) return kept.replaceWith(node);
    for (const name of kept.getAttributeNames()) if (!node.hasAttribute(name)) kept.removeAttribute(name);
    for (const { name, value } of node.attributes) kept.setAttribute(name, value);
    patch(kept, node, held);
  });
}

function sort(table, [column, direction] = []) {
  const heading = table.tHead.rows[0].cells[column];
  if (!heading) return;
  const key = ({ cells }) => (cells[column].dataset.value ? Number(cells[column].dataset.value) : cells[column].textContent);
  const rows = [...table.tBodies[0].rows].sort((a, b) => ((key(a) > key(b)) - (key(a) < key(b))) * direction);
  table.tBodies[0].append(...rows);
  heading.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
}

// In a saved file, where there is no server to ask.
function search(page, text) {
  if (!text) return;
  const words = text.toLowerCase().split(/\s+/);
  for (const row of page.querySelectorAll("tbody tr, .finding, details")) {
    const said = [...row.querySelectorAll(":is(a, span):not(.figure *, .picture *)")].map((each) => each.textContent);
    row.hidden = !words.every((word) => said.join(" ").toLowerCase().includes(word));
  }
  for (const href of savedPages.keys()) {
    const { path, values } = parse(href);
    const id = values.get("id");
    if (id !== text && !(text.length >= 4 && id?.startsWith(text))) continue;
    const link = Object.assign(document.createElement("a"), { href, textContent: `Open ${path.slice(1)} ${id}` });
    const note = Object.assign(document.createElement("p"), { className: "card by-id" });
    note.append(link);
    page.querySelector("section").before(note);
  }
}

function showControls() {
  const { values } = here();
  const { q, period, since, until } = form.elements;
  if (typing === undefined) q.value = values.get("q") ?? "";
  const from = values.get("since") ?? "";
  const isPreset = !values.has("until") && [...period.options].some((option) => option.value === from);
  period.value = isPreset ? from : "custom";
  document.getElementById("custom").hidden = isPreset;
  for (const field of [since, until]) {
    if (document.activeElement !== field) field.value = isPreset ? "" : (values.get(field.name) ?? "");
  }
}

// Loading.

async function load() {
  clearTimeout(timer);
  const mine = ++turn;
  if (saved) {
    const missing = "<article><h1 tabindex=-1>Left out</h1><p>This file doesn't hold that page. otelhooks view has it.</p></article>";
    latest.html = savedPage(here()) ?? missing;
    draw();
    return true;
  }
  try {
    const query = new URLSearchParams({ at: write(here()).slice(1), known: latest.version });
    const reply = await fetch(`page?${query}`);
    const html = await reply.text();
    if (mine !== turn) return false;
    if (!reply.ok) throw new Error(html);
    const isUpdate = latest.version !== "";
    if (reply.status === 200) latest = { version: reply.headers.get("Version"), html };
    if (reply.status === 200 || isHolding) draw(isUpdate);
    const quietSince = reply.headers.get("Quiet");
    if (quietSince) say(`Nothing new since ${quietSince}`, "");
    else say(isHolding ? "Live; the list waits for you" : "Live", "live");
  } catch (error) {
    if (mine !== turn) return false;
    say(error instanceof TypeError ? "otelhooks view has stopped" : error.message, "stopped");
  }
  timer = setTimeout(() => document.hidden || load(), POLL_MS);
  return true;
}

function say(text, look) {
  if (state.textContent !== text) Object.assign(state, { textContent: text, className: look });
}

let shown = null;

async function arrive() {
  const address = here();
  const subject = [address.path, ...["id", "kind", "name", "span"].map((name) => address.values.get(name))].join();
  const isElsewhere = subject !== shown;
  const isFirst = shown === null;
  pointedAt = -Infinity;
  latest.version = "";
  showControls();
  if (!(await load()) || !isElsewhere) return;
  shown = subject;
  const span = [...main.querySelectorAll("details")].find((lane) => lane.dataset.span === address.values.get("span"));
  const followed = history.state?.link && [...main.querySelectorAll("a")].find((a) => a.hash === history.state.link);
  if (span) span.open = true;
  const focused = followed || span?.firstElementChild || (isFirst ? null : main.querySelector("h1"));
  focused?.focus({ preventScroll: true });
  if (span && !followed) span.scrollIntoView({ block: "center" });
  else scrollTo(0, history.state?.top ?? 0);
}

// Controls.

function narrow(changes, replaces) {
  const address = here();
  for (const [name, value] of Object.entries(changes)) set(address.values, name, value);
  history[replaces ? "replaceState" : "pushState"]({ sorting: history.state?.sorting }, "", write(address));
  return arrive();
}

function searchNow() {
  clearTimeout(typing);
  typing = undefined;
  return narrow({ q: form.elements.q.value }, here().values.has("q"));
}

form.elements.q.addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(searchNow, 150);
});
form.elements.q.addEventListener("keydown", async (event) => {
  if (event.key !== "Enter") return;
  await searchNow();
  main.querySelector(".by-id a, tr:not([hidden]) a[href], .finding:not([hidden]) a[href]")?.focus();
});
form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("change", ({ target }) => {
  if (WINDOW.includes(target.name)) narrow({ since: form.elements.since.value, until: form.elements.until.value });
  else if (target.name === "period" && target.value === "custom") document.getElementById("custom").hidden = false;
  else if (target.name === "period") narrow({ since: target.value, until: "" });
});

main.addEventListener("click", ({ target }) => {
  if (target.closest("a")) remember({ top: scrollY, link: target.closest("a").hash });
  const heading = target.closest("button")?.closest("th");
  if (!heading) return;
  const was = heading.getAttribute("aria-sort");
  const rises = was ? was === "descending" : heading.className === "words";
  const place = [...main.querySelectorAll("table")].indexOf(heading.closest("table"));
  remember({ sorting: { ...history.state?.sorting, [place]: [heading.cellIndex, rises ? 1 : -1] } });
  draw();
});

addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.closest("input, select")) return;
  event.preventDefault();
  form.elements.q.focus();
});
main.addEventListener("pointermove", () => (pointedAt = performance.now()));
addEventListener("hashchange", arrive);
document.addEventListener("visibilitychange", () => document.hidden || saved || load());

history.scrollRestoration = "manual";
form.elements.period.hidden = Boolean(saved);
document.querySelector("footer").textContent = saved?.note ?? "";
if (saved) say("Saved report", "");
arrive();
