"use strict";
// The scripts of this folder are joined into one. Text from the results only ever becomes text nodes.
document.documentElement.classList.add("scripted");

let parsed;
function data() {
  if (!parsed) {
    parsed = Object.assign(...JSON.parse(document.getElementById("data").textContent));
    parsed.byId = new Map([...parsed.probes, ...parsed.cells].map((cell) => [cell.id, cell]));
    parsed.escape = new RegExp(parsed.escape, "g");
  }
  return parsed;
}

// Text as a terminal leaves it: without colour codes, and with only the last state of a progress bar.
const plain = (text) =>
  text
    .replace(data().escape, "")
    .split("\n")
    .map((line) => line.split("\r").findLast(Boolean) ?? "")
    .join("\n")
    .replace(/[\x00-\x08\x0b-\x1f\x7f-\x9f]/g, "");

function make(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  const present = children.flat(Infinity).filter(Boolean);
  element.append(...present.map((child) => (typeof child === "string" ? plain(child) : child)));
  return element;
}

const TONES = { OK: "ok", NG: "ng", "N/A": "na" };
const badge = (status) => make("span", { class: `status ${TONES[status]}` }, status);
const block = (...content) => make("pre", { tabindex: 0 }, content);
const quiet = (...content) => make("p", { class: "quiet" }, content);
const folded = (title, ...content) => make("details", {}, make("summary", {}, title), content);
const inWords = (versions) => Object.entries(versions).map((entry) => entry.join(" ")).join(", ");
const cellLink = (cell, text) => make("a", { href: `#cell-${cell.id}` }, text);

function table(header, rows) {
  const row = (tag, cells) => make("tr", {}, cells.map((cell) => make(tag, {}, cell)));
  const body = make("tbody", {}, rows.map((cells) => row("td", cells)));
  return make("div", { class: "scroll", tabindex: 0 }, make("table", {}, make("thead", {}, row("th", header)), body));
}
