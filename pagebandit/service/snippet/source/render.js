// Decides, after every change to the page, whether a run's variants are on it. `run.screen` has:
//   veiled     its elements are hidden, or only just there, so a variant can still go in unseen
//   missed     the original may have been painted, or the variant failed, so the original stays
//   changes    the edits in force (edits.js)
//   seen       a tested element has been on the page
//   displayed  the visit that has been counted on this page
//   first      this is that visit's first page
import { display } from "./display.js";
import { elementsOf } from "./dom.js";
import { makeChanges } from "./edits.js";
import { observe } from "./faults.js";
import { awaitsHydration } from "./hydration.js";
import { allRuns, pageOf } from "./runs.js";
import { listeners, preview, stored, tag } from "./tag.js";

export const tell = (run, listener) => queueMicrotask(listener.bind(0, pageOf(run).decision));

/** A run that the visitor is in already goes first. An uncounted page has no rank. */
const rank = (run) => pageOf(run)?.rank && +!run.visit + pageOf(run).rank;

/** No visitor is in two experiments that share a selector on any page, or an element on this one. */
const isExcluded = (run, elements) => {
  if (!rank(run)) return;
  if (!run.visit && run.plan.rivals.some((name) => stored(name)?.visit)) return true;
  for (const [name, other] of allRuns)
    if (
      rank(other) &&
      rank(other) < rank(run) &&
      elementsOf(other.step).some((each) => elements.includes(each))
    ) {
      observe(run, "overlap", name);
      return true;
    }
};

export const withdraw = ({ screen }) => {
  screen.changes?.undo();
  screen.changes = null;
};

/** Returns whether its elements have to stay hidden. `asking` says that an answer is on its way. */
export const render = (run, asking) => {
  const { screen, plan } = run;
  const page = pageOf(run);
  const elements = elementsOf(run.step);
  // A preview is swapped in at any time: a draft's selectors are known only from the answer.
  screen.missed ||=
    !preview && !screen.changes && (tag.late || !screen.veiled) && (elements[0] || listeners[0]);
  if (!page || screen.missed || isExcluded(run, elements)) {
    withdraw(run);
    return !page && asking && !screen.missed;
  }
  // Every group waits for hydration, or the variants that need not wait would be counted more.
  if (!screen.changes && plan.structural && elements.some(awaitsHydration)) return true;
  if (!screen.changes || screen.key != page.key) {
    withdraw(run);
    screen.key = page.key;
    screen.changes = makeChanges(page.edits);
    for (const listener of listeners) tell(run, listener);
  }
  const unfinished = screen.changes.keep();
  const [failed] = screen.changes.failed;
  if (failed) observe(run, "failed", failed);
  // Half a page is no page of the experiment.
  if (failed && !screen.displayed) {
    screen.missed = true;
    return withdraw(run);
  }
  screen.seen ||= elements[0] || run.step.redirected || (listeners[0] && plan.coded);
  // A page from storage counts only once the service has given it again.
  const confirmed = page == run.answered && screen.displayed != page.decision.visit;
  if (screen.seen && confirmed && !unfinished && !document.hidden) display(run, page.decision);
  return unfinished;
};
