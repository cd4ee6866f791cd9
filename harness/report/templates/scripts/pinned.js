// A table's pinned headings must not hide its cells.

function makeRoom(frame) {
  const table = frame.firstElementChild;
  const [height, width] = [table.tHead.offsetHeight, table.tHead.rows[0]?.cells[0].offsetWidth ?? 0];
  const isTooTall = height > innerHeight * 0.35;
  table.tHead.style.position = isTooTall ? "static" : "";
  frame.style.scrollPadding = `${isTooTall ? 0 : height + 4}px 4px 4px ${width + 4}px`;
}

const frames = [...document.querySelectorAll(".scroll:has(> .pinned)")];
const sizes = new ResizeObserver((entries) => entries.forEach(({ target }) => makeRoom(target.parentElement)));
addEventListener("resize", () => frames.forEach(makeRoom));
for (const frame of frames) {
  sizes.observe(frame.firstElementChild);
  // A browser does not scroll to a link of which a part shows.
  frame.addEventListener("focusin", ({ target }) => target.matches("td :focus-visible") && target.scrollIntoView({ block: "nearest", inline: "nearest" }));
}
