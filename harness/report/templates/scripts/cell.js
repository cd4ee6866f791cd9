// A cell's panel, which the address #cell-ID opens.

const panel = document.getElementById("cell");

// A log opens at the traceback of the stage's error, or else at the last one, or else at its end.
function logOf(stage, failed) {
  const step = data().step_details[stage.step];
  const text = plain(step.log);
  const error = stage.message ? text.indexOf(stage.message.split("\n")[0].slice(0, 80)) : -1;
  const starts = [...text.matchAll(new RegExp(data().trouble, "gm"))].map((x) => x.index);
  const at = starts.findLast((x) => x < error) ?? starts.at(-1) ?? text.length;
  const trouble = make("mark", {}, text.slice(at));
  const log = block(text ? [text.slice(0, at), trouble] : "It printed nothing.");
  const modules = Object.entries(step.modules).map(([name, found]) => `${name} ${found.version}  ${found.path}`);
  const details = folded(
    `Log of ${stage.stage}${stage.case && stage.stage !== "test" ? ` (${stage.case})` : ""}`,
    log,
    data().logs.includes(stage.step) && quiet(make("a", { href: `logs/${stage.step}.log` }, "Open the whole log")),
    modules.length > 0 && folded("The modules that it imported", block(modules.join("\n"))),
  );
  log.classList.add("log");
  details.addEventListener("toggle", () => (log.scrollTop = at < text.length ? trouble.offsetTop - 8 : log.scrollHeight));
  details.open = failed;
  return details;
}

// pytest's tests share one step, and so one log.
function logs(cell, failed) {
  const failing = new Set(cell.stages.filter((x) => x.status !== "OK").map((x) => x.step));
  const steps = new Map(cell.stages.filter((x) => x.step in data().step_details).map((x) => [x.step, x]));
  return [...steps.values()].filter((x) => failing.has(x.step) === failed).map((x, at) => logOf(x, failed && at === 0));
}

// A command can end well and still print or write something else.
function nameOf(stage, cell) {
  const isOutput = (x) => x.kind === data().changedOutput;
  if (isOutput(stage)) return "its output";
  const part = stage.case || (stage.stage === "test" && cell.stages.some(isOutput) && "its exit code");
  return [stage.stage, part && make("small", {}, part)];
}

function stagesOf(cell) {
  const rows = cell.stages.map((stage) => {
    const tool = stage.stage !== "test" && cell.tools?.[stage.stage];
    const version = tool && data().environments[stage.environment]?.packages[tool];
    const seconds = data().step_details[stage.step]?.seconds;
    return [
      nameOf(stage, cell),
      [badge(stage.status), stage.message !== cell.message && stage.status !== "OK" && make("small", {}, stage.message)],
      [version && `${tool} ${version}`, stage.as_of && make("small", {}, `dependencies as of ${stage.as_of}`)],
      seconds !== undefined && `${seconds.toFixed(2)} s`,
      make("code", { title: stage.output ?? "" }, stage.output?.slice(0, 12)),
    ];
  });
  return rows.length > 0 && [make("h4", {}, "Stages"), table(["Stage", "Result", "Run with", "Time", "Hash of its output"], rows)];
}

function metricsOf(cell) {
  const rows = Object.entries(cell.metrics ?? {}).map(([name, value]) => {
    const [title, unit] = data().metrics[name];
    const found = cell.comparisons?.find((x) => x.metric === name);
    const span = (ends) => make("small", {}, ends.map((x) => Number(x.toPrecision(3))).join(" to "));
    return [
      title,
      [`${Number(value.toPrecision(4))} ${unit}`, cell.intervals?.[name] && span(cell.intervals[name])],
      found && [badge(found.status), ` ${found.ratio.toFixed(2)}×`, found.rounds > 0 && span(found.interval)],
      found?.against,
    ];
  });
  return rows.length > 0 && [make("h4", {}, "Speed and size"), table(["Metric", "Median", "Ratio", "The baseline has"], rows)];
}

function packagesOf(cell) {
  const lists = Object.entries(cell.environments).filter(([, key]) => key in data().environments).map(([stage, key]) => {
    const environment = data().environments[key];
    const lines = Object.entries(environment.packages).map((entry) => entry.join("=="));
    const about = [`Python ${environment.python}`, environment.platform, environment.location].filter(Boolean);
    return folded(`For ${stage} (${lines.length})`, block([`# ${about.join(", ")}`, ...lines].join("\n")));
  });
  return lists.length > 0 && [make("h4", {}, "Installed packages"), lists];
}

function heading(...content) {
  const close = make("button", { type: "button", autofocus: "" }, "Close");
  close.addEventListener("click", () => panel.close());
  return make("header", {}, make("h2", { id: "cell-title" }, content), close);
}

function lastSeen(id) {
  const { night, status, page } = data().gone[id];
  const link = page && [" ", make("a", { href: `${page}#cell-${id}` }, "Open it on that night"), "."];
  return [`The cell that this link names was last run on ${night} UTC, and was ${status}.`, link];
}

function cellPanel(cell, linked) {
  const findings = findingsOf(cell).map((x) => [data().findings.indexOf(x) + 1, x.summary]);
  const others = logs(cell, false);
  const copy = make("button", { type: "button", class: "copy", "aria-label": "Copy the command" }, "Copy");
  const earlier = linked in data().gone ? lastSeen(linked) : "This link names a cell of an earlier night.";
  return [
    heading(badge(cell.status), " ", Object.hasOwn(data().onlyTests, cell.model) ? data().onlyTests[cell.model] : cell.model),
    linked !== cell.id && make("p", { class: "hint" }, earlier, " The cell below has taken its place, with other versions."),
    quiet(inWords(cell.versions), cell.produced_by && `; exported with ${cell.produced_by}, loaded with ${cell.loaded_by}`),
    make("p", {}, cell.status === "NG" && cell.stage ? `The stage “${cell.stage}” failed:` : `${cell.status} = ${data().statuses[cell.status]}.`),
    cell.message && block(cell.message),
    cell.known && make("p", {}, make("b", {}, "This failure is known"), ": the matrix file lists it as expected, so it does not fail the job."),
    cell.only && [make("p", {}, make("b", {}, "Only some tests ran"), ", so this cell says nothing about the others. pytest was limited to:"), block(cell.only.join("\n"))],
    cell.id in data().workarounds && make("p", {}, `This cell tries a workaround: ${data().workarounds[cell.id]}.`),
    findings.map(([number, summary]) => make("p", {}, make("a", { href: `#finding-${number}` }, `Finding ${number}`), `: ${summary}`)),
    cell.reference && quiet(`Its outputs are compared with ${cell.reference}.`),
    (cell.notes ?? []).map((note) => quiet(`Note: ${note}`)),
    logs(cell, true),
    cell.status !== "OK" && comparison(cell),
    metricsOf(cell),
    stagesOf(cell),
    cell.command && [make("h4", {}, "To run it again"), make("div", { class: "code" }, block(cell.command), copy)],
    others.length > 0 && [make("h4", {}, "Logs of the stages that passed"), others],
    packagesOf(cell),
  ];
}

function panelFor(id) {
  const { cells, byId, gone } = data();
  const cell = byId.get(id) ?? cells.find((x) => x.formerly?.includes(id));
  if (cell) return cellPanel(cell, id);
  const words = Object.hasOwn(gone, id) ? lastSeen(id) : `This report has no cell with the id ${id}. An id changes with a cell's versions and options.`;
  return [heading("Not in this report"), make("p", {}, words)];
}

// Whether the panel was opened from this page, which then is the entry before it in the browser's history.
let cameFromThePage = false;

function followLink() {
  if (!location.hash.startsWith("#cell-")) {
    const target = panel.open && document.getElementById(location.hash.slice(1));
    cameFromThePage = false;
    panel.close();
    if (!target) return;
    target.tabIndex = -1;
    target.focus({ preventScroll: true });
    return target.scrollIntoView();
  }
  panel.replaceChildren(make("div", {}, panelFor(location.hash.slice("#cell-".length))));
  if (!panel.open) panel.showModal();
  panel.scrollTop = 0;
  panel.querySelector("button").focus();
}

addEventListener("hashchange", followLink);
document.addEventListener("click", (event) => {
  const link = event.target.closest('a[href^="#"]');
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  const hash = link.getAttribute("href"); // A link in a plot has no `hash`.
  if (!panel.open) return (cameFromThePage = hash.startsWith("#cell-"));
  event.preventDefault(); // The panel has one entry in the history, whichever cells it has shown.
  location.replace(hash);
});

// Neither a selection that ends outside the panel nor the second half of a double click closes it.
let pressedOutside = false;
panel.addEventListener("mousedown", (event) => (pressedOutside = event.target === panel && event.detail < 2));
panel.addEventListener("click", (event) => pressedOutside && event.target === panel && panel.close());
panel.addEventListener("close", () => {
  if (panel.open || !location.hash.startsWith("#cell-")) return;
  if (cameFromThePage) history.back();
  else history.replaceState(null, "", location.href.split("#")[0]);
});
