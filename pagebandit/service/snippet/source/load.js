// Hides the page, sets the time limit, and asks for the decisions while the script (main.js) is on
// its way. Users paste this, and their copies stay for years: the call that it makes and the `tag`
// that it hands to the script may gain fields, but never lose one. `../short_names.json` fixes what
// the minifier calls them.
import { attempt } from "./attempt.js";

/** `name` is `site=SITE` or `experiment=NAME`. Returns the tag, unless it is on the page already. */
export const load = (options, service, name) => {
  const api = (window.pagebandit ||= { tags: {} });
  if (api.tags[name]) return;

  // A page may have several tags, and a call reaches them all. It waits in `calls` for the script.
  const tag = (api.tags[name] = { options, service, landing: location.search, calls: [] });
  for (const verb of ["convert", "ready", "consent"]) {
    tag[verb] = (...values) => tag.calls.push([verb, values]);
    api[verb] = (...values) => Object.values(api.tags).map((each) => each[verb](...values));
  }

  // Reads what is stored under a key, having first stored `value` if one is given.
  const stored = (tag.stored = (key, value) =>
    attempt(() => {
      if (options.storage == "none") return;
      if (value != null) localStorage["pagebandit:" + key] = JSON.stringify(value);
      return JSON.parse(localStorage["pagebandit:" + key]);
    }));

  // A preview lasts as long as its tab, so that the pages after it count nothing either. The tab's
  // name keeps it, as that needs neither consent nor storage.
  const query = location.search.match(/\b(utm_|pb[._])[^&]*/gi)?.join("&") || "";
  if (/pb_preview/.test(query)) window.name = query;
  const preview = (tag.preview = /pb_preview=(?!off(&|$))/.test(window.name) && window.name);

  // Plain text needs no preflight. `keepalive` outlives the page, which a decision need not do.
  // A failure gives undefined.
  tag.post = (call, body) =>
    fetch(service + "/v1/" + call, {
      method: "POST",
      body: JSON.stringify(body),
      credentials: "omit",
      keepalive: call != "decide",
    })
      .then((response) => response.json())
      .catch(() => {});

  // What follows `?` or `=` in a hash may be a secret, and is no part of a route.
  tag.path = () => location.pathname + location.hash.split(/[?=]/)[0];

  const id = "" + crypto.getRandomValues(new Uint32Array(4));
  tag.ask = (after) => {
    const now = new Date();
    const person = stored(":person") || { id, visits: -1, last: 0 };
    // Half an hour away makes the next load a return.
    if (now - person.last > 18e5) person.visits++;
    person.last = +now;
    return tag.post("decide", {
      tag: name,
      path: (tag.asked = tag.path()),
      step: options.step,
      visitor: (tag.visitor = options.visitor || person.id),
      context: { ...attempt(() => JSON.parse(options.context)), ...window.pagebanditContext },
      arrival: {
        query,
        referrer: document.referrer.split("/", 3).join("/"),
        hour: now.getHours(),
        weekday: now.getDay(),
        earlier_visits: preview ? null : stored(":person", person)?.visits,
      },
      preview,
      after,
    });
  };

  if (/pb_pick/.test(query + window.name)) return void import(service + "/pagebandit-editing.js");

  // Unlike a <style> element, a constructed sheet is allowed by a strict Content-Security-Policy
  // and is no part of the markup that a framework hydrates. A browser that is too old for one
  // leaves here, and its page stays as it was written.
  const sheet = new CSSStyleSheet();
  document.adoptedStyleSheets.push(sheet);
  tag.hide = (selector) =>
    sheet.replaceSync(":is(" + selector + "){opacity:0!important;transition:none!important}");
  let timer;
  tag.expire = () => {
    tag.late = true;
    tag.hide("");
  };
  tag.startClock = () => {
    tag.late = false;
    clearTimeout(timer);
    timer = setTimeout(tag.expire, options.timeout || 1000);
  };
  // A prerendered page may never be opened, so the script asks once it is.
  if (!document.prerendering && (preview || (stored(":consent") ?? options.consent == null))) {
    // A tag manager may add the tag to a page that is on screen already, which must not blink.
    tag.veil = performance.getEntriesByType("paint")[0] ? "" : "body";
    tag.hide(tag.veil);
    tag.startClock();
    tag.answer = tag.ask();
  }
  return tag;
};
