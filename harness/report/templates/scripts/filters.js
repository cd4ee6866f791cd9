// The grid's filters. They live in the address's query, so they last through a reload, a link and Back.

const filters = document.getElementById("filters");
const fields = [...document.querySelectorAll("#filters :is(input, select)")]; // A search has no grid.

function filterTable(grid, wanted, status) {
  const [top, left] = [JSON.parse(grid.dataset.top), JSON.parse(grid.dataset.left)];
  const fits = (name, { textContent }) =>
    name === "model" ? textContent.toLowerCase().includes(wanted.get(name) ?? "") : [undefined, textContent].includes(wanted.get(name));
  const [head, body] = [[...grid.tHead.rows], [...grid.tBodies[0].rows]];
  const columnFits = [...(body[0]?.cells ?? [])].map((_, at) => top.every((name, n) => fits(name, head[n].cells[at])));
  const filled = new Set([0]);
  let shown = 0;
  for (const row of body) {
    const labels = row.cells[0].querySelectorAll("span");
    const rowFits = left.every((name, at) => fits(name, labels[at]));
    const before = shown;
    for (let at = 1; at < row.cells.length; at++) {
      const link = row.cells[at].firstElementChild;
      const matches = rowFits && link && columnFits[at] && (!status || link.classList.contains(status));
      link?.classList.toggle("faded", !matches);
      if (matches) filled.add(at), shown++;
    }
    row.hidden = shown === before;
  }
  for (const row of [...head, ...body]) [...row.cells].forEach((cell, at) => (cell.hidden = !filled.has(at)));
  return shown;
}

function applyFilters() {
  const wanted = new Map(fields.filter((x) => x.value && x.dataset.axis).map((x) => [x.dataset.axis, x.value]));
  const active = fields.some((field) => field.value);
  // An entry of the merged table stands for several cells, so a filter shows the table that has them all.
  const [small, whole] = ["folded", "unfolded"].map((id) => document.getElementById(id));
  if (small && small.hidden !== active) small.hidden = whole.firstElementChild.hidden = whole.open = active;

  wanted.set("model", filters.elements.model.value.trim().toLowerCase());
  const shown = filterTable((whole ?? document).querySelector("table.grid"), wanted, filters.elements.status.value);
  document.getElementById("shown").textContent = active ? `${shown} cell${shown === 1 ? " matches" : "s match"}` : "";
  filters.querySelector("[type=reset]").hidden = !active;
}

function readFilters() {
  const query = new URLSearchParams(location.search);
  const before = fields.map((field) => field.value);
  for (const field of fields) {
    field.value = query.get(field.name) ?? "";
    if (field.selectedIndex < 0) field.value = ""; // A later night may lack the version that a link asks for.
  }
  if (fields.some((field, at) => field.value !== before[at])) applyFilters();
}

// Typing a name is one step for Back, and not one for each letter.
let typing = false;
function writeFilters(typed) {
  const address = new URL(location.href);
  for (const { name, value } of fields) value ? address.searchParams.set(name, value) : address.searchParams.delete(name);
  address.hash = "grid";
  history[typed && typing ? "replaceState" : "pushState"](null, "", address);
  typing = typed;
  applyFilters();
}

filters?.addEventListener("submit", (event) => event.preventDefault());
filters?.addEventListener("input", ({ target }) => writeFilters(target.name === "model"));
filters?.addEventListener("reset", (event) => {
  event.preventDefault();
  for (const field of fields) field.value = "";
  writeFilters(false);
});
addEventListener("popstate", () => {
  typing = false;
  readFilters();
});
