// The launch check: has the page beside it look for the elements and show each variant, and ticks
// off what it confirms.
import { isOpen, openPage, page, pageAddress, sendSightings, tell } from "./stage.js";

const { name, selectors, mayEdit } = document.getElementById("launch").dataset;

async function refresh(reported) {
  if (reported && mayEdit !== undefined) await sendSightings(name);
  const fresh = (await readPage(location.href)).getElementById("launch");
  const focused = document.activeElement.closest("#launch") && document.activeElement.id;
  const shown = document.getElementById("launch");
  if (fresh.isEqualNode(shown)) return;
  shown.replaceWith(fresh);
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}

// One refresh follows another, so that an older list never replaces a newer one.
let refreshing = Promise.resolve();
function refreshSoon(reported) {
  refreshing = refreshing.then(() => refresh(reported)).catch((error) => toast(`Not checked: ${error.message}`));
  return refreshing;
}
page.addEventListener("report", () => refreshSoon(true));

// A variant that was opened in a new tab is reported by the tag itself, a few seconds later.
async function follow() {
  if (!document.hidden) await refreshSoon(false);
  setTimeout(follow, 4000);
}
setTimeout(follow, 4000);

on("click", "[data-previews]", (button) => {
  const { feature, selector, edits, appearance } = JSON.parse(button.dataset.previews);
  tell({ edits: { [feature]: [selector, edits] }, appearances: { [feature]: appearance }, reveal: selector });
  if (!isOpen()) openPage();
});
on("click", "[data-visits]", (button) => openPage(new URL(button.dataset.visits, pageAddress())));
tell({ selectors: JSON.parse(selectors) });
