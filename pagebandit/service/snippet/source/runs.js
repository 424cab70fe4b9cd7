// A run is one experiment in this tab:
//   plan     its paths, selectors and goals (plans.py)
//   visit    the visit that this browser last displayed, to which its events go
//   after    a visit that a link brought here, whose visitor the next decision goes on with
//   pages    the pages that the service has given, by step
//   step     the step that the page on screen belongs to, if any
//   screen   what has happened to the page on screen (render.js)
import { consented } from "./consent.js";
import { api, onPath, options, preview, stored, tag } from "./tag.js";

export const runs = [];

/** Those of every tag on the page, by name. */
export const allRuns = (api.runs ||= new Map());

export const pageOf = (run) => run.pages[run.step?.name];

export const stepAt = ({ plan: { steps } }, path) =>
  steps.find(({ name }) => name == options.step) || steps.find(({ paths }) => onPath(paths, path));

export const save = ({ plan: { name, stamp }, visit, after, pages }) =>
  !preview && consented() && stored(name, { stamp, visit, after, pages, visitor: tag.visitor });

/** Takes up a visit that a link or the site's own server names, if it is this experiment's. */
export const adopt = (run, text) => {
  const [visit] = (!preview && text.match(run.plan.ids)) || [];
  if (visit && visit != run.after && visit != run.visit) {
    run.visit = run.after = visit;
    run.pages = {};
    save(run);
  }
  return visit;
};

export const addRun = (plan) => {
  if (allRuns.has(plan.name)) return;
  let old = stored(plan.name);
  // A deleted experiment's name can be used again, but its visits' ids cannot.
  if (preview || !old || (old.visit && !old.visit.match(plan.ids))) old = {};
  const run = { plan, visit: old.visit, after: old.after, pages: {}, screen: {}, seconds: 0 };
  if (old.stamp == plan.stamp && old.visitor == tag.visitor)
    for (const step in old.pages)
      if (old.pages[step].until > Date.now()) run.pages[step] = old.pages[step];
  adopt(run, tag.landing);
  runs.push(run);
  allRuns.set(plan.name, run);
  return run;
};
