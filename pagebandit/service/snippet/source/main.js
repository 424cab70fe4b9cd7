// The script: the page's `pagebandit` calls, and the moment at which the tag starts.
import { allowed, choose } from "./consent.js";
import { convert } from "./display.js";
import { listen } from "./dom.js";
import { tell } from "./render.js";
import { runs } from "./runs.js";
import { start, update } from "./session.js";
import { listeners, tag } from "./tag.js";

const resume = (painted) => (update ? update() : allowed() && start(painted));

const begin = () => {
  tag.convert = (event, details) => {
    resume();
    for (const run of runs) convert(run, event, details);
  };
  tag.ready = (listener) => {
    listeners.push(listener);
    for (const run of runs) if (run.screen.changes) tell(run, listener);
    update?.();
  };
  tag.consent = (given) => {
    choose(!!given);
    resume(document.body);
  };
  // The page's calls come first, so that nothing is sent after a refusal among them.
  for (const [verb, values] of tag.calls) tag[verb](...values);
  resume();
};

// A tag that is on the page twice runs once, and one that the loader has given up not at all.
if (tag.hide && !tag.taken) {
  tag.taken = true;
  if (document.prerendering) listen("prerenderingchange", begin);
  else begin();
}
