// What differs between a failing cell and one that works.

const blamed = (finding) => [finding.package, ...Object.keys(finding.packages ?? {})].filter(Boolean);
const findingsOf = (cell) => data().findings.filter((x) => x.cells.includes(cell.id) || x.pairs.some(([, bad]) => bad === cell.id));

// By stage, every package that the cell had.
function installed(cell) {
  const stages = Object.entries(cell.environments).filter(([, key]) => key in data().environments);
  const packages = ({ python, packages }) => new Map(Object.entries({ python, ...packages }));
  if (!stages.length) return new Map([["", new Map(Object.entries(cell.versions))]]);
  return new Map(stages.map(([stage, key]) => [stage, packages(data().environments[key])]));
}

// One row for each package and pair of versions, with the stages that have it.
function differences(good, bad) {
  let [theirs, ours] = [installed(good), installed(bad)];
  if (theirs.has("") || ours.has("")) [theirs, ours] = [good, bad].map((cell) => installed({ ...cell, environments: {} }));
  const rows = new Map();
  for (const stage of new Set([...ours.keys(), ...theirs.keys()])) {
    const [there, here] = [theirs.get(stage) ?? new Map(), ours.get(stage) ?? new Map()];
    for (const name of new Set([...here.keys(), ...there.keys()])) {
      if (there.get(name) === here.get(name)) continue;
      const row = { name, good: there.get(name) ?? "none", bad: here.get(name) ?? "none", stages: [] };
      const key = JSON.stringify(row);
      if (!rows.has(key)) rows.set(key, row);
      rows.get(key).stages.push(stage);
    }
  }
  const hashes = [good, bad].map((cell) => cell.source?.slice(0, 12));
  const file = { name: "the model file", good: hashes[0], bad: hashes[1], stages: [] };
  return [...(hashes.every(Boolean) && hashes[0] !== hashes[1] ? [file] : []), ...rows.values()];
}

// Only the grid's cells count. Others were run with options or versions that nobody asked for.
function nearestOk(cell, culprits) {
  const stated = Object.entries(cell.versions);
  let best;
  for (const other of data().cells) {
    if (other.status !== "OK" || other.model !== cell.model || other.id in data().workarounds) continue;
    const rows = differences(other, cell);
    if (!rows.length || (culprits.length && !rows.some((row) => culprits.includes(row.name)))) continue;
    const options = [...(cell.options ?? []), ...(other.options ?? [])];
    const distance = [
      options.filter((x) => options.indexOf(x) === options.lastIndexOf(x)).length,
      Number(rows.some((row) => row.name === "python") && !culprits.includes("python")),
      stated.filter(([name, label]) => other.versions[name] !== label && !culprits.includes(name)).length,
      rows.length,
      Math.abs(other.position - cell.position), // The next release says more than a distant one.
    ];
    const nearer = best && distance.map((x, at) => x - best.distance[at]).find(Boolean) < 0;
    if (!best || nearer) best = { other, distance };
  }
  return best?.other;
}

function pairToShow(cell, findings) {
  const pairs = findings.flatMap((finding) => finding.pairs.map((ids) => ids.map((id) => data().byId.get(id))));
  const own = pairs.filter(([good, bad]) => good && bad?.model === cell.model);
  const exact = own.find(([, bad]) => bad === cell);
  if (exact) return exact;
  const nearest = nearestOk(cell, findings.flatMap(blamed));
  return nearest ? [nearest, cell] : own[0];
}

function comparison(cell) {
  const findings = findingsOf(cell);
  const [good, bad] = (data().job !== "explain" && pairToShow(cell, findings)) || [];
  if (!good) return null;
  const culprits = findings.flatMap(blamed);
  const rank = ({ name }) => (culprits.includes(name) ? 0 : name in bad.versions ? 1 : 2);
  const rows = differences(good, bad).sort((a, b) => rank(a) - rank(b));
  const name = (row) => [make("span", rank(row) ? {} : { class: "culprit" }, row.name), make("small", {}, row.stages.join(", "))];
  const link = (x) => [badge(x.status), " ", cellLink(x, inWords(x.versions)), x.only && " (only some tests ran)"];
  return make(
    "div",
    { id: "comparison" },
    make("h4", {}, bad === cell ? "What differs from the nearest cell without this failure" : "What differs between the two cells that show the cause"),
    make("p", {}, link(good)),
    bad !== cell && make("p", {}, link(bad)),
    rows.length
      ? table(["Package", "Without the failure", "With it"], rows.map((row) => [name(row), row.good, row.bad]))
      : make("p", {}, "Both have the same versions."),
  );
}
