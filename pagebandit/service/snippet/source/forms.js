// Tells a form that was sent from one that the page's own validation stopped. A page cancels the
// `submit` event in both cases, so what counts is whether a request follows.
import { attempt } from "./attempt.js";
import { find, listen } from "./dom.js";

// How long after a cancelled `submit` its request may begin: a CAPTCHA takes a second or two.
const LONGEST_WAIT = 3000;
// One address may serve both polling and forms, as GraphQL's does. This soon, it is the form's.
const AT_ONCE = 100;
// The statuses with which a server refuses what was entered, or fails to take it.
const REFUSED = /40[0139]|42|50[0234]/;
// Analytics tools report a failed attempt too, and so do we.
const IGNORED = /collect$|analytics|track$|v1\/(exp|dec)/;

export const watchForms = (sent) => {
  let waiting, since;
  // What the page asks for anyway, as by polling, says nothing of a form.
  const routine = new Set();
  const read = (requests) => {
    for (const { name, initiatorType, startTime, responseStatus } of requests) {
      const [url] = name.split("?");
      if (!/fetch|xml/.test(initiatorType) || IGNORED.test(url)) continue;
      if (!(startTime >= since && startTime < since + LONGEST_WAIT)) routine.add(url);
      else if (
        waiting &&
        !REFUSED.test(responseStatus) &&
        (startTime < since + AT_ONCE || !routine.has(url))
      ) {
        if (!find(":invalid,[aria-invalid=true]", waiting)[0]) sent(waiting);
        waiting = null;
      }
    }
  };
  const observer = new PerformanceObserver((list) => read(list.getEntries()));
  observer.observe({ type: "resource", buffered: true });
  listen("pagehide", () => read(observer.takeRecords()));

  const submitted = (event) => {
    const form = event.target;
    since = event.timeStamp;
    waiting = form;
    // The page's own listeners have run by then. A form without fields has nothing to validate.
    setTimeout(() => {
      if (event.defaultPrevented && find("input:not([type=hidden]),select,textarea", form)[0])
        return;
      waiting = null;
      sent(form);
    });
  };
  listen("submit", submitted);
  // A `submit` event does not leave its shadow root, but the click before it does, also for Enter.
  listen("click", (event) => {
    for (const node of event.composedPath())
      if (node.nodeType == 11) listen("submit", submitted, node);
  });

  // `form.submit()` fires no `submit` event.
  const { prototype } = HTMLFormElement;
  const { submit } = prototype;
  prototype.submit = function () {
    attempt(() => sent(this));
    submit.call(this);
  };
};
