"use strict";
// Filters, copy buttons and a cell's panel. Text from the results only ever becomes text nodes.
document.documentElement.classList.add("scripted");

const TONES = { OK: "ok", NG: "ng", "N/A": "na" };
const panel = document.getElementById("cell");
let parsed;
const data = () => (parsed ??= JSON.parse(document.getElementById("data").textContent));

function make(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat().filter((child) => child !== null && child !== undefined && child !== false && child !== ""));
  return element;
}

const badge = (status) => make("span", { class: `status ${TONES[status]}` }, status);
const block = (text) => make("pre", { tabindex: 0 }, text);
const folded = (title, ...content) => make("details", {}, make("summary", {}, title), ...content);
const inWords = (versions) => Object.entries(versions).map((entry) => entry.join(" ")).join(", ");

function table(header, rows) {
  const row = (tag, cells) => make("tr", {}, cells.map((cell) => make(tag, {}, cell)));
  const body = make("tbody", {}, rows.map((cells) => row("td", cells)));
  return make("div", { class: "scroll", tabindex: 0 }, make("table", {}, make("thead", {}, row("th", header)), body));
}

function resolved(cell) {
  const found = new Map();
  for (const [stage, key] of Object.entries(cell.environments)) {
    const environment = data().environments[key] ?? { packages: {} };
    for (const [name, version] of Object.entries({ python: environment.python, ...environment.packages })) {
      found.set(`${name} in ${stage}`, version);
    }
  }
  return found.size ? found : new Map(Object.entries(cell.versions));
}

function nearestOk(cell) {
  const ours = resolved(cell);
  const versions = Object.entries(cell.versions);
  let best;
  for (const other of [...data().cells, ...data().probes]) {
    if (other.status !== "OK" || other.model !== cell.model) continue;
    const theirs = resolved(other);
    const differing = [...new Set([...ours.keys(), ...theirs.keys()])].filter((name) => ours.get(name) !== theirs.get(name));
    // Among equally near ones, the next release says more than a distant one.
    const gap = Math.abs(other.position - cell.position) / 1e6;
    const stated = versions.filter(([name, label]) => other.versions[name] !== label).length;
    const distance = (differing.length ? stated * 1e3 + differing.length : 1e9) + gap;
    if (!best || distance < best.distance) best = { other, theirs, differing, distance };
  }
  if (!best) return [make("p", {}, "No cell of this model is OK.")];
  const rows = best.differing.map((name) => [name, best.theirs.get(name) ?? "none", ours.get(name) ?? "none"]);
  return [
    make("p", {}, make("a", { href: `#cell-${best.other.id}` }, inWords(best.other.versions))),
    rows.length ? table(["Package", "There", "Here"], rows) : make("p", {}, "The versions are the same; its options or its model differ."),
  ];
}

function stageDetails(stage) {
  const step = data().step_details[stage.step];
  const modules = Object.entries(step?.modules ?? {}).map(([name, found]) => `${name} ${found.version}  ${found.path}`);
  const title = `${stage.stage}${stage.case ? ` (${stage.case})` : ""}`;
  if (!step) return null;
  const log = folded(
    `Log of ${title}`,
    block(step.log || "It printed nothing."),
    step.log && make("p", { class: "quiet" }, `The whole log is logs/${stage.step}.log, beside results.json.`),
    modules.length > 0 && block(`Imported:\n${modules.join("\n")}`),
  );
  log.open = stage.status === "NG";
  return log;
}

function cellPanel(cell) {
  const seconds = (stage) => data().step_details[stage.step]?.seconds;
  const stages = cell.stages.map((stage) => [
    [stage.stage, stage.case && make("small", {}, stage.case)],
    badge(stage.status),
    seconds(stage) === undefined ? "" : `${seconds(stage).toFixed(2)} s`,
    stage.as_of ?? "",
    make("code", { title: stage.output ?? "" }, stage.output?.slice(0, 12)),
  ]);
  const resolutions = Object.entries(cell.environments).map(([stage, key]) => {
    const environment = data().environments[key];
    const lines = Object.entries(environment.packages).map((entry) => entry.join("=="));
    const about = [`Python ${environment.python}`, environment.platform, environment.location].filter(Boolean);
    return folded(`${stage}: ${lines.length} packages`, block([`# ${about.join(", ")}`, ...lines].join("\n")));
  });
  const close = make("button", { type: "button", autofocus: "" }, "Close");
  close.addEventListener("click", () => panel.close());
  const copy = make("button", { type: "button", class: "copy", "aria-label": "Copy the command" }, "Copy");
  return make(
    "div",
    {},
    make("header", {}, make("h2", { id: "cell-title" }, badge(cell.status), " ", cell.model), close),
    make("p", { class: "quiet" }, inWords(cell.versions), cell.produced_by && `; exported with ${cell.produced_by}, loaded with ${cell.loaded_by}`),
    cell.message && block(cell.message),
    cell.reference && make("p", { class: "quiet" }, `The reference is ${cell.reference}.`),
    (cell.notes ?? []).map((note) => make("p", { class: "quiet" }, `Note: ${note}`)),
    make("h4", {}, "Stages"),
    table(["Stage", "Status", "Time", "Resolved as of", "Output"], stages),
    cell.status !== "OK" && [make("h4", {}, "Difference from the nearest OK cell"), ...nearestOk(cell)],
    cell.command && [make("h4", {}, "To repeat it"), make("div", { class: "code" }, block(cell.command), copy)],
    make("h4", {}, "Logs"),
    cell.stages.map(stageDetails),
    make("h4", {}, "Full resolution"),
    resolutions,
  );
}

function followLink() {
  const id = location.hash.startsWith("#cell-") && decodeURIComponent(location.hash.slice("#cell-".length));
  const cell = id && [...data().cells, ...data().probes].find((candidate) => candidate.id === id);
  if (!cell) return panel.close();
  panel.replaceChildren(cellPanel(cell));
  if (!panel.open) panel.showModal();
  panel.querySelector("button").focus();
}

addEventListener("hashchange", followLink);
panel.addEventListener("click", (event) => event.target === panel && panel.close());
panel.addEventListener("close", () => {
  if (!panel.open && location.hash.startsWith("#cell-")) history.replaceState(null, "", location.href.split("#")[0]);
});
followLink();

document.addEventListener("click", async ({ target }) => {
  if (!target.matches(".copy")) return;
  const source = target.previousElementSibling;
  try {
    await navigator.clipboard.writeText(source.textContent);
    target.textContent = "Copied";
  } catch {
    getSelection().selectAllChildren(source);
    target.textContent = document.execCommand("copy") ? "Copied" : "Selected";
  }
  setTimeout(() => (target.textContent = "Copy"), 1500);
});

const filters = document.getElementById("filters");

function filterTable(grid, wanted) {
  const [top, left] = [JSON.parse(grid.dataset.top), JSON.parse(grid.dataset.left)];
  const { model, status } = filters.elements;
  const fits = (name, { textContent }) =>
    name === "model" ? textContent.toLowerCase().includes(model.value.trim().toLowerCase()) : [undefined, textContent].includes(wanted.get(name));
  const head = [...grid.tHead.rows];
  const body = [...grid.tBodies[0].rows];
  const filled = new Set();
  let shown = 0;
  for (const row of body) {
    const rowFits = left.every((name, at) => fits(name, row.cells[at]));
    const before = shown;
    for (let at = left.length; at < row.cells.length; at++) {
      const link = row.cells[at].firstElementChild;
      const matches = rowFits && link && top.every((name, n) => fits(name, head[n].cells[at])) && (!status.value || link.classList.contains(status.value));
      link?.classList.toggle("faded", !matches);
      if (matches) filled.add(at), shown++;
    }
    row.hidden = shown === before;
  }
  for (const row of [...head, ...body]) {
    for (let at = left.length; at < row.cells.length; at++) row.cells[at].hidden = !filled.has(at);
  }
  return shown;
}

filters.addEventListener("submit", (event) => event.preventDefault());
filters.addEventListener("input", () => {
  const chosen = [...filters.querySelectorAll("[data-axis]")].filter((select) => select.value);
  const wanted = new Map(chosen.map((select) => [select.dataset.axis, select.value]));
  const grids = [...document.querySelectorAll("table.grid")];
  const shown = grids.map((grid) => filterTable(grid, wanted)).at(-1);
  document.getElementById("shown").value = `${shown} cell${shown === 1 ? " matches" : "s match"}`;
  // A folded axis can only be filtered where it is shown.
  const visible = grids[0].dataset.top + grids[0].dataset.left;
  if ([...wanted.keys()].some((axis) => !visible.includes(JSON.stringify(axis)))) document.getElementById("unfolded")?.setAttribute("open", "");
});
