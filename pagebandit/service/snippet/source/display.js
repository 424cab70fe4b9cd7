// A visit counts once its page is on a visible screen, at the same point for every group.
import { consented, send } from "./consent.js";
import { observe } from "./faults.js";
import { save } from "./runs.js";
import { preview, UNCOUNTED } from "./tag.js";

export const convert = (run, event, details) =>
  run.visit && send(run, "convert", { ...details, visit: run.visit, event: event || null });

export const display = (run, { experiment, visit, group, variants }) => {
  const counted = visit != UNCOUNTED;
  run.screen.displayed = visit;
  run.screen.first = counted && visit != run.visit;
  if (run.screen.first || preview) observe(run, "shown");
  run.visit = counted ? visit : null;
  save(run);
  if (!counted || run.announced == visit || !consented()) return;
  run.announced = visit;
  convert(run, "display");
  (window.dataLayer ||= []).push({
    event: "pagebandit",
    pagebandit: { experiment, visit, group, variants },
  });
};
