// The copy buttons, and what happens when the page opens.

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

// A picture that is larger than its window opens on its first `data-focus`. The page itself does not move.
function showFocus(frame) {
  const [outer, inner] = [frame, frame.querySelector("[data-focus]")].map((x) => x.getBoundingClientRect());
  const offset = (start, size) => inner[start] - outer[start] - Math.max(outer[size] - inner[size], 0) / 2;
  frame.scrollBy(offset("left", "width"), offset("top", "height"));
}

readFilters();
followLink();
new Set([...document.querySelectorAll("[data-focus]")].map((x) => x.closest(".scroll"))).forEach(showFocus);
