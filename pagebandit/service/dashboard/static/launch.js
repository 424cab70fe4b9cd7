// The launch check: has the page beside it look for the elements and show each variant, and ticks
// off what it confirms.
import { isOpen, openPage, page, pageAddress, sendSightings, tell } from "./stage.js";

const { name, selectors, mayEdit } = document.getElementById("launch").dataset;

async function refresh() {
  if (mayEdit !== undefined) await sendSightings(name);
  const fresh = (await readPage(location.href)).getElementById("launch");
  const focused = document.activeElement.closest("#launch") && document.activeElement.id;
  const shown = document.getElementById("launch");
  if (fresh.isEqualNode(shown)) return;
  shown.replaceWith(fresh);
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}

// One refresh follows another, so that an older list never replaces a newer one.
let refreshing = Promise.resolve();
const refreshSoon = () => (refreshing = refreshing.then(refresh).catch((error) => toast(error.message)));
page.addEventListener("report", refreshSoon);
document.addEventListener("visibilitychange", () => document.hidden || refreshSoon());

on("click", "[data-previews]", (button) => {
  const { feature, selector, edits, appearance } = JSON.parse(button.dataset.previews);
  tell({ edits: { [feature]: [selector, edits] }, appearances: { [feature]: appearance }, reveal: selector });
  if (!isOpen()) openPage();
});
on("click", "[data-visits]", (button) => openPage(new URL(button.dataset.visits, pageAddress())));
tell({ selectors: JSON.parse(selectors) });
