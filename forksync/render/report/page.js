"use strict";
const PAGE = 25;
const byId = (id) => document.getElementById(id);
const findings = JSON.parse(byId("data").textContent);
const [search, group, severity] = ["search", "group", "severity"].map(byId);
let matching = [];

// Strings become text nodes, so nothing from a tree is ever read as markup.
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

// One side, with the part between the two sides' common start and end marked.
function side(name, text, other) {
  const [own, theirs] = [text, other].map((one) => one.match(/\w+|\W/g) || []);
  const shorter = Math.min(own.length, theirs.length);
  let start = 0;
  let end = 0;
  while (start < shorter && own[start] === theirs[start]) start++;
  while (end < shorter - start && own.at(-1 - end) === theirs.at(-1 - end)) end++;
  const [head, middle, tail] = [[0, start], [start, own.length - end], [own.length - end]].map((cut) =>
    own.slice(...cut).join(""),
  );
  const body = text && other ? [head, element("mark", "", middle), tail] : [text || "(nothing)"];
  return element("div", "", element("h4", "", name), element("pre", name, ...body));
}

function row(finding) {
  const tags = [finding.rule, finding.breaking && "breaking", finding.status !== "new" && finding.status];
  const heading = element(
    "summary",
    "",
    element("span", `badge ${finding.severity}`, finding.severity),
    element("code", "", finding.symbol),
    element("span", "quiet", [...tags, finding.place].filter(Boolean).join(" · ")),
  );
  const message = finding.message.split("`").map((part, at) => (at % 2 ? element("code", "", part) : part));
  const details = element("details", "row", heading, element("p", "", ...message));
  if (finding.before || finding.after) {
    const sides = [side("before", finding.before, finding.after), side("after", finding.after, finding.before)];
    details.append(element("div", "sides", ...sides));
  }
  const facts = [...finding.facts, ["in", finding.groups.join(", ")]];
  details.append(element("dl", "", ...facts.flatMap(([name, text]) => [element("dt", "", name), element("dd", "", text)])));
  details.open = matching.length <= 3;
  return details;
}

function showMore() {
  const list = byId("list");
  list.append(...matching.slice(list.children.length, list.children.length + PAGE).map(row));
  byId("more").hidden = list.children.length >= matching.length;
}

function filter() {
  const words = search.value.toLowerCase().split(/\s+/);
  matching = findings.filter(
    (finding) =>
      (!group.value || finding.groups.includes(group.value)) &&
      (!severity.value || finding.severity === severity.value) &&
      words.every((word) => finding.text.includes(word)),
  );
  byId("tally").textContent = `${matching.length.toLocaleString("en")} of ${findings.length.toLocaleString("en")}`;
  byId("list").replaceChildren();
  showMore();
}

for (const finding of findings) {
  finding.text = [finding.rule, finding.symbol, finding.place, finding.message, finding.facts].join(" ").toLowerCase();
}
for (const name of [...new Set(findings.flatMap((finding) => finding.groups))].sort()) group.append(new Option(name));
for (const control of [search, group, severity]) control.addEventListener("input", filter);
for (const link of document.querySelectorAll("[data-search]")) {
  link.addEventListener("click", () => {
    [search.value, group.value, severity.value] = [link.dataset.search, "", ""];
    filter();
  });
}
byId("more").addEventListener("click", showMore);
filter();
