// Sends the experiments' goals: clicks, forms, pages and seconds.
import { attempt } from "./attempt.js";
import { convert } from "./display.js";
import { listen } from "./dom.js";
import { observe } from "./faults.js";
import { watchForms } from "./forms.js";
import { runs } from "./runs.js";
import { onPath } from "./tag.js";

const reach = (run, reached) =>
  run.plan.goals.forEach((goal) => reached(goal) && convert(run, goal.event));

/** `path` is the element that was clicked or sent, and those around it. */
const acted = (type, path) => {
  const closest = (selector) =>
    selector && path.find((node) => attempt(() => node.matches(selector)));
  const marked = closest("[data-pagebandit-goal]");
  for (const run of runs) {
    reach(run, ({ [type]: selector }) => {
      const hit = run.visit && closest(selector);
      // The check of selectors cannot see a goal on a later page, in a dialog or in a shadow root.
      if (hit) observe(run, "reached", selector);
      return hit;
    });
    if (marked?.matches("form") == (type == "submit")) convert(run, marked.dataset.pagebanditGoal);
  }
};

const around = (node) => (node ? [node, ...around(node.parentNode)] : []);

export const watchGoals = () => {
  for (const type of ["click", "auxclick"])
    listen(type, (event) => {
      const path = event.composedPath();
      // The middle button opens a link in a new tab, and does nothing to a button.
      if (!event.button || (event.button == 1 && path.some((node) => node.href)))
        acted("click", path);
    });
  watchForms((form) => acted("submit", around(form)));
};

export const reachPage = () => runs.forEach((run) => reach(run, ({ url }) => url && onPath(url)));

export const reachSecond = (run) => {
  run.seconds++;
  reach(run, ({ seconds }) => seconds == run.seconds);
};
