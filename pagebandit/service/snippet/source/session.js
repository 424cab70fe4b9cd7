// Follows the visitor from page to page: asks for decisions, and hides what waits for one.
import { carry } from "./carry.js";
import { allowed } from "./consent.js";
import { find, listen } from "./dom.js";
import { observe } from "./faults.js";
import { reachPage, reachSecond, watchGoals } from "./goals.js";
import { shownPath } from "./navigation.js";
import { render, withdraw } from "./render.js";
import { addRun, adopt, allRuns, pageOf, runs, save, stepAt } from "./runs.js";
import { preview, setup, tag } from "./tag.js";
import { watch } from "./watch.js";

// The script and the first answer arrive at almost the same time. Showing the rest of the page in
// between would let the variant shift it, so the body stays hidden this much longer.
const GRACE = 50;
// A single-page app gets this many seconds to render before its selectors are checked.
const CHECK_AFTER = 3;

export let update;
let address, path, asking, hidden, swapping;

const enter = (run, veiled) => {
  withdraw(run);
  run.step = stepAt(run, path);
  run.screen = { veiled, waited: 0 };
};

const receive = async (pending) => {
  const { asked } = tag;
  const answer = await (asking = pending);
  if (asking != pending) return;
  asking = null;
  if (answer?.error) console.warn("pagebandit:", answer.error);
  if (answer?.pages) {
    // What the service does not give again has been withdrawn.
    for (const run of runs) delete run.pages[stepAt(run, asked)?.name];
    for (const { plan, page } of answer.pages) {
      // The browser's copy of the script may be older than this experiment, or this edit of it.
      const added = addRun(plan);
      if (added) enter(added, tag.veil);
      const run = allRuns.get(plan.name);
      run.plan = plan;
      run.answered = run.pages[page.step] = page;
    }
    runs.forEach((run) => stepAt(run, asked) && save(run));
  }
  update();
};

/** `first` is the loader's call, which knows of no carried visit. */
const ask = (first) => {
  const here = runs.filter((run) => stepAt(run));
  const after = here.flatMap((run) => run.after || []);
  if (first && tag.asked == tag.path() && !after[0]) receive(first);
  else if (here[0] && allowed()) receive(tag.ask(after));
};

const pass = (records) => {
  if (address != tag.path()) {
    ask(!address && tag.answer);
    address = tag.path();
    reachPage();
  }
  const before = path;
  path = shownPath(records);
  if (path != before) {
    // A jump to an anchor stays on the page.
    const page = (text) => text?.replace(/#(?![/!]).*/, "");
    if (before) {
      swapping = false;
      tag.startClock();
    }
    for (const run of runs)
      if (page(path) != page(before) || stepAt(run, path)?.name != run.step?.name) enter(run, true);
  }
  const served = "" + find("[data-pagebandit-visit]").map(({ dataset }) => dataset.pagebanditVisit);
  const waiting = runs.flatMap((run) => {
    // Where the site's own server has made the page, the tag only sends the goals.
    if (adopt(run, served)) run.screen.missed = run.screen.displayed = true;
    run.screen.veiled = run.step && render(run, asking);
    carry(run);
    return run.screen.veiled && !tag.late ? run.step.selectors : [];
  });
  // The body stays hidden only while something waits.
  if (!waiting[0]) tag.veil = "";
  const selector = swapping ? "" : tag.veil || "" + waiting;
  if (hidden != selector) tag.hide((hidden = selector));
  // Hydration changes nothing that could be observed.
  if (waiting[0] && !asking) setTimeout(update, 20);
};

const tick = () => {
  update();
  for (const run of document.hidden ? [] : runs) {
    const { screen } = run;
    if (screen.displayed) reachSecond(run);
    const takesPart = screen.changes && (preview || pageOf(run).rank);
    if (takesPart && ++screen.waited == CHECK_AFTER) observe(run, "checked");
  }
};

/** `painted` says that the visitor may have seen the page, as when consent has only just come. */
export const start = (painted) => {
  if (!tag.answer) {
    swapping = painted;
    tag.startClock();
    tag.answer = tag.ask();
  }
  setup.plans.forEach(addRun);
  watchGoals();
  // Errors count on a visit's first page only, so that a visitor who reloads counts once.
  for (const type of ["error", "unhandledrejection"])
    addEventListener(type, () => runs.forEach((run) => run.screen.first && observe(run, "threw")));
  update = watch(pass);
  listen("currententrychange", () => queueMicrotask(update), window.navigation);
  // A page from the back/forward cache may have been withdrawn meanwhile.
  listen("pageshow", ({ persisted }) => persisted && ask());
  setTimeout(() => {
    tag.veil = "";
    update();
  }, GRACE);
  setInterval(tick, 1000);
  update();
};
