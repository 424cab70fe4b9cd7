// Tells the owner what the tag finds on the page, as an `Observation` (observations.py). Nothing of
// the page's content or of its errors is sent.
import { send } from "./consent.js";
import { find } from "./dom.js";
import { pageOf } from "./runs.js";
import { listeners, preview, setup } from "./tag.js";

/** Each fact is sent once per page. */
export const observe = (run, fact, subject) => {
  run.screen[fact] ||= send(run, "observe", {
    tag: setup.tag,
    fact,
    subject,
    variants: pageOf(run)?.decision.variants,
    found: run.plan.watched.filter((selector) => find(selector)[0]),
    preview: !!preview,
    listening: !!listeners[0],
  });
};
