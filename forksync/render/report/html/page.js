"use strict";
// The address holds the page's whole state: #ELEMENT?FILTER=VALUE&... It needs no server.
const PAGE = 25;
const SELECTS = ["level", "kind", "area", "rule", "profile"];
const LEVELS = ["error", "warning", "note"];
const byId = (id) => document.getElementById(id);
const { groups, kinds, findings } = JSON.parse(byId("data").textContent);
const versionsOf = Map.groupBy(findings, (finding) => `finding-${finding.id}`);
let target = "";
let filters = new URLSearchParams();
let matching = [];
let isTyping = false;

// Strings become text nodes, so nothing from a tree is ever read as markup.
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

const number = (value) => value.toLocaleString("en");
const group = () => filters.get("group") || "fork";
const searched = () => (filters.get("q") || "").toLowerCase().split(/\s+/).filter(Boolean);
const levelName = (level) => (group() === "upstream" && level === "error" ? "breaking" : level);
const findingAt = (id) => versionsOf.get(id)?.find((finding) => finding.group === group()) ?? versionsOf.get(id)?.[0];
const prose = (text) => text.split("`").map((part, at) => (at % 2 ? element("code", {}, part) : part));
const valuesOf = (finding, name) => [finding[name]].flat();

function address(id, query = filters) {
  return `#${encodeURIComponent(id).replaceAll("%2F", "/")}${String(query) && `?${query}`}`;
}

function selected(query) {
  const words = searched();
  return findings.filter(
    (finding) =>
      finding.group === (query.get("group") || "fork") &&
      SELECTS.every((name) => !query.get(name) || valuesOf(finding, name).includes(query.get(name))) &&
      words.every((word) => finding.text.includes(word)),
  );
}

function side(title, style, runs) {
  const parts = runs.map((text, at) => (at % 2 ? element("mark", {}, text) : text));
  return element("div", {}, element("h4", {}, title), element("pre", { className: style }, ...parts));
}

function code(finding) {
  const [before, after] = [finding.before, finding.after].map((runs) => runs.join(""));
  if (before && after && finding.before.length === 1) return [side("unchanged", "", finding.after)];
  return [before && side("before", "before", finding.before), after && side("after", "after", finding.after)].filter(Boolean);
}

function places(finding) {
  const isHit = (place) => searched().some((word) => place.toLowerCase().includes(word));
  const items = finding.places.map((place) => element("li", {}, element(isHit(place) ? "mark" : "span", {}, element("code", {}, place))));
  const title = `${finding.kind.includes("touching") ? "The fork uses or edits it in" : "It affects"} ${number(items.length)}`;
  return element(
    "details",
    { open: items.length <= 10 || finding.places.some(isHit) },
    element("summary", {}, `${title} place${items.length === 1 ? "" : "s"}`),
    element("ul", { className: "places" }, ...items),
  );
}

function row(finding) {
  const id = `finding-${finding.id}`;
  const heading = element(
    "summary",
    {},
    element("span", { className: `badge ${finding.level}` }, levelName(finding.level)),
    element("code", {}, finding.symbol),
    element("span", { className: "message" }, ...prose(finding.message)),
    element("span", { className: "quiet" }, [finding.rule, ...finding.tags, finding.place].join(" · ")),
  );
  const facts = finding.facts.flatMap(([name, text]) => [element("dt", {}, name), element("dd", {}, ...prose(text))]);
  const isOpen = finding.kind.includes("open");
  const own = new URLSearchParams(isOpen || versionsOf.get(id).length > 1 ? { group: group() } : {});
  if (isOpen) own.set("kind", "open");
  return element(
    "details",
    { id, className: "row", open: matching.length <= 3 },
    heading,
    element("div", { className: "sides" }, ...code(finding)),
    ...(finding.places.length ? [places(finding)] : []),
    element("dl", {}, ...facts),
    element("a", { href: address(id, own), className: "quiet" }, "Link to this finding"),
  );
}

function showUpTo(count) {
  const list = byId("list");
  list.append(...matching.slice(list.children.length, count).map(row));
  byId("more").hidden = list.children.length >= matching.length;
  byId("more").textContent = `Show more (${number(matching.length - list.children.length)} left)`;
}

function drawGroups() {
  const tabs = groups.map(([name, title]) => {
    const query = new URLSearchParams({ group: name, ...(filters.get("q") && { q: filters.get("q") }) });
    if (name.startsWith("merge-")) query.set("kind", "open"); // as its tile counts
    const tally = element("span", { className: "quiet" }, number(selected(name === group() ? filters : query).length));
    return element("a", { href: address("findings", query), ariaCurrent: name === group() ? "true" : null }, title, " ", tally);
  });
  const focused = [...byId("groups").children].indexOf(document.activeElement);
  byId("groups").replaceChildren(...tabs);
  tabs[focused]?.focus({ preventScroll: true });
}

function drawSelect(name, inGroup) {
  const chosen = filters.get(name) || "";
  const present = new Set([chosen, ...inGroup.flatMap((finding) => valuesOf(finding, name))].filter(Boolean));
  const values = [...present].sort(name === "level" ? (a, b) => LEVELS.indexOf(a) - LEVELS.indexOf(b) : undefined);
  const label = (value) => (name === "level" ? levelName(value) : (name === "kind" && kinds[value]) || value);
  byId(name).replaceChildren(new Option(`every ${name}`, ""), ...values.map((value) => new Option(label(value), value)));
  byId(name).value = chosen;
  byId(name).hidden = !values.length;
}

function drawList() {
  const inGroup = findings.filter((finding) => finding.group === group());
  matching = selected(filters);
  drawGroups();
  for (const name of SELECTS) drawSelect(name, inGroup);
  if (byId("q").value !== (filters.get("q") || "")) byId("q").value = filters.get("q") || "";
  byId("tally").textContent = `${number(matching.length)} of ${number(inGroup.length)}`;
  byId("list").replaceChildren();
  const needed = Math.ceil((matching.indexOf(findingAt(target)) + 1) / PAGE) * PAGE;
  showUpTo(Math.max(PAGE, needed, Number(filters.get("shown")) || 0));
}

function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text; // a link that was cut short in the middle of an escape
  }
}

function followAddress() {
  const [name, ...query] = location.hash.slice(1).split("?");
  [target, filters, isTyping] = [decoded(name), new URLSearchParams(query.join("?")), false];
  const finding = findingAt(target);
  if (finding && !selected(filters).includes(finding)) filters = new URLSearchParams({ group: finding.group });
  drawList();
  const isGone = target.startsWith("finding-") && !finding;
  if (isGone) byId("tally").textContent = `This report has no ${target.replace("-", " ")}; it may have been fixed.`;
  const node = byId(isGone ? "findings" : target) ?? (target.startsWith("merge-") ? byId("merges") : null);
  for (let outer = node; outer; outer = outer.parentElement) if (outer.tagName === "DETAILS") outer.open = true;
  const heading = node?.querySelector(":scope > :is(summary, h2, h3)");
  if (heading?.tagName.startsWith("H")) heading.tabIndex = -1;
  if (!node) document.activeElement.blur();
  else if (!byId("groups").contains(document.activeElement)) heading?.focus({ preventScroll: true });
  node?.scrollIntoView();
}

function setFilter(name, value) {
  if (value) filters.set(name, value);
  else filters.delete(name);
  filters.delete("shown");
  target = "findings";
  // A search is one step of the history, however many keys it took.
  history[isTyping && name === "q" ? "replaceState" : "pushState"](null, "", address(target));
  isTyping = name === "q";
  drawList();
}

function showMore() {
  const shown = byId("list").children.length;
  filters.set("shown", shown + PAGE);
  target = "findings";
  history.replaceState(null, "", address(target));
  showUpTo(shown + PAGE);
  byId("list").children[shown].querySelector("summary").focus();
}

// Unlike navigator.clipboard, this also works on a page that is served over plain HTTP.
function copy(button) {
  const write = (event) => {
    event.clipboardData.setData("text/plain", JSON.parse(button.dataset.text));
    event.preventDefault();
  };
  document.addEventListener("copy", write);
  button.textContent = document.execCommand("copy") ? "Copied" : "Not copied";
  document.removeEventListener("copy", write);
  setTimeout(() => (button.textContent = "Copy"), 2000);
}

function noteClick(event) {
  if (event.target.matches("button.copy")) return copy(event.target);
  const link = event.target.closest("a[href^='#']");
  const details = event.target.closest("summary")?.parentElement;
  if (link && link.hash === location.hash) followAddress();
  else if (details?.id && (!details.open || details.id === target)) {
    target = details.open ? details.parentElement.closest("section").id : details.id;
    history.replaceState(null, "", address(target));
  }
}

for (const finding of findings) {
  const { rule, symbol, place, message, facts, places, tags } = finding;
  const code = [finding.before.join(""), finding.after.join("")];
  finding.text = [rule, symbol, place, message, facts, places, tags, code].flat(2).join(" ").toLowerCase();
}
for (const name of ["q", ...SELECTS]) byId(name).addEventListener("input", () => setFilter(name, byId(name).value));
byId("more").addEventListener("click", showMore);
document.addEventListener("click", noteClick);
window.addEventListener("hashchange", followAddress);
followAddress();
