// The browser snippet. It is served with its experiment's setup (see sites.py) as the argument,
// and without indentation or comments, so a comment must have a line of its own.
((setup) => {
  const UNCOUNTED = "uncounted";
  const script = document.currentScript;
  const options = script.dataset;
  const service = options.service || script.src.split("/pagebandit.js")[0];
  const limit = +options.timeout || 1000;
  const query = new URLSearchParams(location.search);
  const attempt = (work, failed) => {
    try {
      return work();
    } catch {
      failed?.();
    }
  };
  const find = (selector) => attempt(() => document.querySelectorAll(selector)) || [];
  const warn = (error) => console.warn("pagebandit:", error);

  // Each experiment has a tag of its own, and a call reaches all of them.
  const tags = window.pagebandit?.tags || {};
  const api = (window.pagebandit = { tags });
  for (const verb of ["convert", "ready", "consent"])
    api[verb] = (...values) => Object.values(tags).forEach((tag) => tag[verb](...values));

  if (query.has("pb_pick") && window.opener) {
    const picker = { src: service + "/pagebandit-picker.js", nonce: script.nonce };
    return document.head.append(Object.assign(document.createElement("script"), picker));
  }
  if (setup.error) return warn(setup.error);
  if (Object.hasOwn(tags, setup.name)) return;

  // Storage
  const read = (key, area = "localStorage") =>
    options.storage != "none" && attempt(() => JSON.parse(window[area]["pagebandit:" + key]));
  const write = (key, value, area = "localStorage") =>
    consented &&
    options.storage != "none" &&
    attempt(() => (window[area]["pagebandit:" + key] = JSON.stringify(value)));
  let consented = !("consent" in options) || read(":consent");

  // A preview lasts as long as its tab, so that the pages after it count nothing either.
  const forced = new URLSearchParams(
    query.has("pb_preview") ? query : read(":preview", "sessionStorage") || "",
  );
  const previewed = forced.get("pb_preview");
  const preview = previewed && previewed != "off";
  const having = (prefix, pairs) => [...pairs].filter(([name]) => name.toLowerCase().startsWith(prefix));

  let started, person, visit, after, path, step;
  let passes = 0;
  let seconds = 0;
  const listeners = [];
  const changes = new Map();

  // Plain text needs no preflight, and `keepalive` outlives the page.
  const post = (call, body) =>
    fetch(`${service}/v1/experiments/${setup.name}/${call}`, {
      method: "POST",
      body: JSON.stringify(body),
      credentials: "omit",
      keepalive: true,
    })
      .then((response) => response.json())
      .then((answer) => (answer.error ? Promise.reject(answer.error) : answer));

  const convert = (event, details) => {
    const body = { ...details, visit, event: event || null };
    const send = () => consented && post("convert", body).catch(warn);
    if (consented && visit && visit != UNCOUNTED) post("convert", body).catch(() => setTimeout(send, 2000));
  };

  // Changes one thing about an element unless it is still as it was left, and keeps the way back.
  const change = (element, key, get, set, value) => {
    const own = changes.get(element) || {};
    const before = get();
    if (own[key] && own[key].left === before) return;
    if (before !== value) set(value);
    own[key] = { get, set, before, ...own[key], left: get() };
    changes.set(element, own);
  };

  const edits = {
    text(element, name, value) {
      if (element.matches("img")) {
        edits.attribute(element, "src", value);
        edits.attribute(element, "srcset", null);
      } else if (element.matches("input")) edits.attribute(element, "value", value);
      else {
        // A framework holds on to its text node, so that is kept where it can be.
        const [first, second] = element.childNodes;
        const node = first?.nodeType == 3 && !second ? first : element;
        const set = (text) => ((element.contains(node) ? node : element).textContent = text);
        change(element, "text", () => element.textContent.trim(), set, value);
      }
    },
    html(element, name, value) {
      change(element, "html", () => element.innerHTML, (html) => (element.innerHTML = html), value);
    },
    attribute(element, name, value) {
      const set = (text) => {
        if (text === null) element.removeAttribute(name);
        else element.setAttribute(name, text);
        // A browser goes on showing the old image until the new one has come.
        if (name.startsWith("src") && element.naturalWidth) {
          const veil = element.animate({ opacity: [0, 0] }, limit);
          element.addEventListener("load", () => veil.cancel());
        }
      };
      if (name == "srcset" && element.matches("picture>img"))
        for (const source of element.parentNode.querySelectorAll("source"))
          edits.attribute(source, name, null);
      change(element, "@" + name, () => element.getAttribute(name), set, value);
    },
    style(element, name, value) {
      const set = (text) => element.style.setProperty(name, text, text == value ? "important" : "");
      change(element, ":" + name, () => element.style.getPropertyValue(name), set, value);
    },
    class(element, name, value) {
      const set = (on) => element.classList.toggle(name, on);
      change(element, "." + name, () => element.classList.contains(name), set, value);
    },
    order(element, name, value) {
      const first = value.map((child) => element.querySelector(":scope>" + child)).filter(Boolean);
      if (first.some((child, index) => element.children[index] != child)) element.prepend(...first);
    },
  };

  const carry = (element, name) => {
    if (element.matches("form")) {
      const field = { type: "hidden", name };
      element =
        element.elements[name] ||
        element.appendChild(Object.assign(document.createElement("input"), field));
    }
    if (element.href) {
      const url = new URL(element.href);
      if (url.searchParams.get(name) == visit) return;
      url.searchParams.set(name, visit);
      element.href = url;
    } else if (element.value != visit) element.value = visit;
  };

  // Every group comes by here, the holdout too, so all are counted at the same point.
  const display = ({ decision }) => {
    const { group, variants } = decision;
    step.displayed = true;
    visit ||= UNCOUNTED;
    if (decision.visit == UNCOUNTED || !consented) return;
    visit = decision.visit;
    write(setup.name, { visit, after });
    convert("display");
    const pagebandit = { experiment: setup.name, visit, group, variants };
    (window.dataLayer ||= []).push({ event: "pagebandit", pagebandit });
  };

  const render = () => {
    // A script that answers each change with its own would otherwise freeze the tab.
    if (!started || passes > 50) return;
    route();
    if (step?.decision) {
      for (const [feature, [selector, list]] of Object.entries(step.decision.edits))
        for (const element of find(selector)) {
          step.found.add(feature);
          for (const [kind, name, value] of list) attempt(() => edits[kind](element, name, value));
        }
      if (!step.displayed && !document.hidden && (step.found.size || listeners[0])) display(step);
    }
    for (const [selector, name] of visit ? setup.carry : [])
      for (const element of find(selector)) attempt(() => carry(element, name));
    for (const [element] of changes) if (!element.isConnected) changes.delete(element);
    if (observer.takeRecords()[0] && !passes++)
      setTimeout(() => {
        passes = 0;
        render();
      }, 100);
  };
  const observer = new MutationObserver(render);

  const tell = (listener) => queueMicrotask(listener.bind(0, { experiment: setup.name, ...step.decision }));

  const ask = (asked) => {
    // Unlike a <style> element, a constructed sheet is allowed by a strict Content-Security-Policy.
    const sheet = attempt(() => new CSSStyleSheet());
    attempt(() => document.adoptedStyleSheets.push(sheet));
    for (const selector of asked.selectors) attempt(() => sheet.insertRule(selector + "{opacity:0!important}"));
    let late;
    const reveal = () => {
      late = true;
      attempt(() => sheet.replaceSync(""));
    };
    setTimeout(reveal, limit);
    const now = new Date();
    const variants = having("pb.", previewed == setup.name ? forced : []);
    post("decide", {
      visitor: options.visitor || person.id,
      context: {
        ...attempt(
          () => JSON.parse(options.context || "{}"),
          () => warn("data-context is not JSON"),
        ),
        ...window.pagebanditContext,
      },
      step: asked.name,
      after,
      confirm: true,
      edits: true,
      arrival: {
        query: "" + new URLSearchParams(having("utm_", query)),
        referrer: document.referrer.split("/", 3).join("/"),
        hour: now.getHours(),
        weekday: now.getDay(),
        earlier_visits: read(":person") ? person.visits : null,
      },
      preview: preview
        ? {
            variants: Object.fromEntries(variants.map(([name, value]) => [name.slice(3), value])),
            token: forced.get("pb_token"),
          }
        : null,
    })
      .then((decision) => {
        if (late || asked.decision) return;
        asked.decision = decision;
        asked.found = new Set();
        if (step == asked) listeners.forEach(tell);
        render();
      })
      .catch(warn)
      .finally(reveal);
  };

  const matches = (pattern) =>
    [location.pathname, path].some((text) => new RegExp(pattern).test(text));

  const route = () => {
    if (path == (path = location.pathname + location.hash)) return;
    for (const goal of setup.goals) if (goal.url && matches(goal.url)) convert(goal.event);
    const next = setup.steps.find(({ name, paths }) =>
      options.step ? name == options.step : matches(paths),
    );
    if (next == step) return;
    for (const [, own] of changes)
      for (const { get, set, before, left } of Object.values(own))
        if (get() === left && before !== left) set(before);
    changes.clear();
    step = next;
    if (step?.decision) listeners.forEach(tell);
    else if (step && (consented || preview)) ask(step);
  };

  const tick = () => {
    if (document.hidden || !step?.decision) return;
    if (step.displayed) seconds++;
    for (const goal of setup.goals) if (goal.seconds == seconds) convert(goal.event);
    // A single-page app gets a few seconds to render before a selector is called missing.
    if (document.readyState == "loading" || (step.waited = (step.waited | 0) + 1) != 3) return;
    const features = Object.keys(step.decision.edits).filter((name) => !step.found.has(name));
    const elsewhere = !step.found.size && setup.goals.some(({ url }) => url && matches(url));
    if (features[0] && !listeners[0] && !elsewhere && consented && step.decision.visit != UNCOUNTED)
      post("missing", { features }).catch(warn);
  };

  const start = () => {
    started = true;
    if (previewed) write(":preview", "" + forced, "sessionStorage");
    person = {};
    if (preview) visit = UNCOUNTED;
    else {
      const id = crypto.getRandomValues(new Uint32Array(4)).join("-");
      person = read(":person") || { id, visits: -1, last: 0 };
      // Half an hour away ends a visit.
      if (Date.now() - person.last > 18e5) person.visits++;
      write(":person", { ...person, last: Date.now() });
      ({ visit, after } = read(setup.name) || {});
      const carried = [...query.values()].find((value) => new RegExp(setup.ids).test(value));
      if (carried) write(setup.name, { visit: (visit = carried), after: (after = carried) });
    }
    for (const type of ["click", "submit"])
      addEventListener(
        type,
        ({ target }) => {
          const closest = (selector) => selector && attempt(() => target.closest(selector));
          for (const goal of setup.goals) if (closest(goal[type])) convert(goal.event);
          const marked = closest("[data-pagebandit-goal]");
          if (marked?.matches("form") == (type == "submit")) convert(marked.dataset.pagebanditGoal);
        },
        true,
      );
    for (const type of ["popstate", "visibilitychange"]) addEventListener(type, render, true);
    for (const verb of ["pushState", "replaceState"]) {
      const original = history[verb];
      history[verb] = (...values) => {
        original.apply(history, values);
        queueMicrotask(render);
      };
    }
    observer.observe(document, { subtree: true, childList: true, characterData: true, attributes: true });
    setInterval(tick, 1000);
    render();
  };

  tags[setup.name] = {
    convert,
    ready(listener) {
      listeners.push(listener);
      if (step?.decision) tell(listener);
      render();
    },
    consent(given) {
      consented = given;
      write(":consent", true);
      // What may have been painted is never swapped: the experiment then begins with the next load.
      if (given) return started || document.body || start();
      for (const area of ["localStorage", "sessionStorage"])
        for (const key of attempt(() => Object.keys(window[area])) || [])
          if (key.startsWith("pagebandit:")) window[area].removeItem(key);
      visit &&= UNCOUNTED;
      render();
    },
  };
  if (consented || preview) start();
})(SETUP);
