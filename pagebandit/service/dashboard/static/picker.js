// Runs on the user's own page, in a tab that the dashboard opened, and tells it what was clicked.
// Styles are set through the CSSOM, which a page's Content-Security-Policy allows.
(() => {
  "use strict";
  const dashboard = new URL(document.currentScript.src).origin;
  const ROLES = { h1: "title", h2: "heading", h3: "heading", img: "image", a: "link", p: "text" };

  function overlay(style) {
    const element = document.createElement("div");
    element.style.cssText = `all:initial;position:fixed;z-index:2147483647;pointer-events:none;${style}`;
    document.documentElement.append(element);
    return element;
  }
  const outline = overlay("outline:2px solid #4f46e5;background:#4f46e522;border-radius:3px");
  const banner = overlay(
    "bottom:16px;left:50%;transform:translateX(-50%);padding:10px 16px;border-radius:9px;" +
      "background:#171a23;color:#fff;font:14px system-ui,sans-serif",
  );
  const HINT = "Click an element, or choose with the arrow keys and Enter. Esc cancels.";
  banner.textContent = HINT;
  banner.role = "status";

  const isUnique = (selector) => document.querySelectorAll(selector).length === 1;
  // Names with several digits are usually generated, and change with the next build.
  const isStable = (name) => name && !/\d.*\d.*\d|^(css|sc|jsx)-|:/.test(name);

  /** The first that matches only this element: an id, a tag, a class, or else a path to it. */
  function selectorOf(element) {
    const tag = CSS.escape(element.localName);
    const id = element.getAttribute("id");
    const own = [
      ...(isStable(id) ? [`#${CSS.escape(id)}`] : []),
      ...(/^(h1|html|body|main)$/.test(tag) ? [tag] : []),
      ...[...element.classList].filter(isStable).map((name) => `${tag}.${CSS.escape(name)}`),
    ];
    if (own.some(isUnique)) return own.find(isUnique);
    const parent = element.parentElement;
    const alike = [...parent.children].filter((child) => child.localName === element.localName);
    const above = selectorOf(parent);
    return [...own, tag, `${tag}:nth-of-type(${alike.indexOf(element) + 1})`]
      .map((part) => `${above} > ${part}`)
      .find(isUnique);
  }

  let chosen;
  function choose(element) {
    if (!element || !document.body.contains(element)) return;
    chosen = element;
    const { top, left, width, height } = element.getBoundingClientRect();
    for (const [key, pixels] of Object.entries({ top, left, width, height })) {
      outline.style[key] = `${pixels}px`;
    }
    banner.textContent = `${selectorOf(element)} · ${HINT}`;
  }

  function pick() {
    if (!chosen) return;
    const role = ROLES[chosen.localName] ?? chosen.localName;
    opener?.postMessage({ selector: selectorOf(chosen), role }, dashboard);
    banner.textContent = `Picked ${selectorOf(chosen)}. Go back to the dashboard.`;
  }

  function step(by) {
    const shown = [...document.body.querySelectorAll("*")].filter((element) => element.offsetHeight);
    const next = shown.at((shown.indexOf(chosen) + by) % shown.length);
    next?.scrollIntoView({ block: "nearest", behavior: "instant" });
    choose(next);
  }

  const KEYS = {
    ArrowDown: () => step(1),
    ArrowRight: () => step(1),
    ArrowUp: () => step(-1),
    ArrowLeft: () => choose(chosen?.parentElement),
    Enter: pick,
    Escape: () => close(),
  };

  function swallow(event) {
    event.preventDefault();
    event.stopImmediatePropagation();
  }
  const listen = (type, handler) => addEventListener(type, handler, true);
  const target = (event) => event.target.closest("a, button") ?? event.target;
  for (const type of ["pointerdown", "mousedown", "mouseup", "submit"]) listen(type, swallow);
  listen("pointermove", (event) => choose(target(event)));
  listen("scroll", () => choose(chosen));
  listen("click", (event) => {
    swallow(event);
    choose(target(event));
    pick();
  });
  listen("keydown", (event) => {
    if (!KEYS[event.key]) return;
    swallow(event);
    KEYS[event.key]();
  });
})();
