// Calls back after every change to the page, before it is painted.
import { listen } from "./dom.js";

// A script that answers each of our changes with one of its own would otherwise freeze the tab.
const MOST_PASSES = 50;
const PAUSE = 100;

/** Returns a function that calls `work` at once. `work` gets the mutations since its last call. */
export const watch = (work) => {
  let passes = 0;
  const pass = (records = []) => {
    if (passes > MOST_PASSES) return;
    work([...records, ...observer.takeRecords()]);
    if (observer.takeRecords()[0] && !passes++)
      setTimeout(() => {
        passes = 0;
        pass();
      }, PAUSE);
  };
  const observer = new MutationObserver(pass);
  observer.observe(document, {
    subtree: true,
    childList: true,
    characterData: true,
    attributes: true,
  });
  for (const type of ["readystatechange", "visibilitychange", "popstate"])
    listen(type, () => pass());
  return pass;
};
