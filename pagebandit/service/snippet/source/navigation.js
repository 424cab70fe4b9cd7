// A router changes the address first and the page when it is ready, which may be seconds later.
// Until then the old page is on screen: it keeps its variants, and does not get the new page's.
import { elementsOf } from "./dom.js";
import { runs, stepAt } from "./runs.js";
import { tag } from "./tag.js";

// After this long, a page that has not changed is taken to be the new address's as it is.
const LONGEST_MOVE = 2000;

let shown, since, removed;

/** A new page is on screen once much of the text has gone, or a tested element is new or reworded. */
const swapped = (records) => {
  const tested = runs.flatMap((run) => [run.step, stepAt(run)].flatMap(elementsOf));
  return records.some(({ target, attributeName, addedNodes, removedNodes }) => {
    for (const node of target == document.head ? [] : removedNodes)
      removed += node.textContent.length;
    const touches = (element) =>
      element.contains(target) || [...addedNodes].some((node) => node.contains(element));
    return !attributeName && (removed * 4 > document.body.innerText.length || tested.some(touches));
  });
};

/** Returns the path of the page that is on screen. */
export const shownPath = (records) => {
  const path = tag.path();
  if (shown && path != shown && document.body) {
    since ||= Date.now();
    if (Date.now() - since < LONGEST_MOVE && !swapped(records)) return shown;
  }
  since = removed = 0;
  return (shown = path);
};
