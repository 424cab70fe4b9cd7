// Runs on the user's own page, in the editor's frame or window, and is loaded there by the tag.
// It tells the editor what was clicked, and has the tag show the variants that the editor sends.
// Styles are set through the CSSOM, which a page's Content-Security-Policy allows.

const dashboard = new URL(import.meta.url).origin;
const editor = parent !== window ? parent : opener;
const send = (message) => editor?.postMessage(message, dashboard);
const BUTTONS = "a, button, [role=button], input[type=submit], input[type=button]";
const TEXTS = "h1, h2, h3, h4, h5, h6, p, li, label, figcaption, blockquote";
const MOST_IMAGES = 60;
const FRESH_FOR = 3 * 3600 * 1000; // milliseconds

// A Cross-Origin-Opener-Policy cuts a window off from the editor. Such a window picks only while
// its address is fresh, so that a link which was passed on by mistake leaves the page usable.
const secret = new URLSearchParams(location.search).get("pb_pick") ?? "";
const cutOff = !editor && Date.now() - parseInt(secret) < FRESH_FOR;
let state = { mode: cutOff ? "element" : "browse", edits: {}, selectors: [], appearances: {} };

function find(selector) {
  try {
    return [...document.querySelectorAll(selector)];
  } catch {
    return []; // the editor marks a selector that is not valid
  }
}

// Names with several digits are usually generated, and change with the next build.
const isStable = (name) => name && !/\d.*\d.*\d|^(css|sc|jsx|is|has)-|:|^(active|open|visible|loaded)$/.test(name);
const isUnique = (selector) => find(selector).length === 1;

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
  const alike = [...element.parentElement.children].filter((child) => child.localName === element.localName);
  const above = selectorOf(element.parentElement);
  return [...own, tag, `${tag}:nth-of-type(${alike.indexOf(element) + 1})`]
    .map((part) => `${above} > ${part}`)
    .find(isUnique);
}

function wordsOf(element) {
  if (element.matches("form")) return wordsOf(element.querySelector("[type=submit], button") ?? document.createElement("p"));
  const words = element.matches("img") ? element.alt : element.matches("input") ? element.value : element.textContent;
  return words.trim().replace(/\s+/g, " ").slice(0, 300);
}

/** What a person means by a click: the image inside a link, the whole of a button or a headline. */
function elementFor(clicked, event) {
  const beneath = event && !wordsOf(clicked) ? document.elementsFromPoint(event.clientX, event.clientY) : [];
  const image = clicked.closest("img") ?? (!clicked.closest("button") && beneath.find((other) => other.matches("img")));
  if (image) return image;
  const [button, text] = [clicked.closest(BUTTONS), clicked.closest(TEXTS)];
  const isCard = button?.contains(text) && wordsOf(button) !== wordsOf(text);
  return (isCard ? text : (button ?? text)) ?? clicked.closest("svg") ?? clicked;
}

/** A form's button counts when the form is sent, because a click may be stopped by a mistake. */
function goalFor(clicked) {
  const button = clicked.closest(BUTTONS);
  if (!button) return clicked.closest("form") ?? clicked;
  return (button.type === "submit" && button.form) || button;
}

function roleOf(element) {
  if (element.matches("img")) return "image";
  if (element.matches(BUTTONS)) {
    const plain = element.matches("a") && getComputedStyle(element).backgroundColor === "rgba(0, 0, 0, 0)";
    return plain ? "link" : "button";
  }
  if (element.matches("h1, h2, h3, h4, h5, h6")) return element.matches("h1") ? "headline" : "heading";
  return element.matches(TEXTS) || (!element.childElementCount && wordsOf(element)) ? "text" : "section";
}

const outline = document.createElement("div");
outline.style.cssText =
  "all:initial;position:fixed;z-index:2147483647;pointer-events:none;display:none;" +
  "outline:3px solid #4f46e5;outline-offset:2px;border-radius:3px";
let hovered;

// A constructed sheet leaves the page's markup alone, which a framework may still be checking.
const pointer = new CSSStyleSheet();
const showMode = () => pointer.replaceSync(state.mode === "browse" ? "" : "* { cursor: crosshair !important }");
document.adoptedStyleSheets.push(pointer);
showMode();

function highlight(element, event) {
  hovered = element && document.body?.contains(element) && state.mode !== "browse" ? element : null;
  outline.style.display = hovered ? "block" : "none";
  if (!hovered) return;
  document.documentElement.append(outline);
  const box = (state.mode === "goal" ? goalFor(hovered) : elementFor(hovered, event)).getBoundingClientRect();
  for (const side of ["top", "left", "width", "height"]) outline.style[side] = `${box[side]}px`;
}

/** Those of the editor's selectors that already stand for this element, however they are written. */
const matching = (element) => state.selectors.filter((selector) => find(selector).includes(element));

function pick(clicked, event) {
  if (!document.body?.contains(clicked)) return;
  const [element, goal] = [elementFor(clicked, event), goalFor(clicked)];
  const picked = {
    type: "picked",
    address: addressNow(),
    element: { selector: selectorOf(element), role: roleOf(element), known: matching(element) },
    goal: { selector: selectorOf(goal), kind: goal.matches("form") ? "submit" : "click", known: matching(goal) },
  };
  highlight(null);
  if (editor) return send(picked);
  const message = encodeURIComponent(JSON.stringify({ ...picked, secret }));
  open(`${dashboard}/dashboard/picked#${message}`, "_blank", "popup,width=300,height=200");
}

function addressNow() {
  const url = new URL(location);
  url.searchParams.delete("pb_pick");
  return url.href;
}

// What each selector's element said before any variant was shown in it.
const originals = new Map();
let reported;
let failed = []; // the keys of the edits that the tag could not apply

function report() {
  if (document.readyState === "loading") return;
  const unread = state.selectors.filter((selector) => !originals.has(selector) && find(selector)[0]);
  if (unread.length) {
    pagebandit.show({});
    for (const selector of unread) originals.set(selector, wordsOf(find(selector)[0]));
    failed = pagebandit.show(state.edits);
  }
  const isVisible = (element) => element.getClientRects().length > 0;
  const message = {
    type: "report",
    address: addressNow(),
    found: state.selectors.map((selector) => ({
      selector,
      count: find(selector).length,
      visible: find(selector).some(isVisible),
      words: originals.get(selector) ?? "",
    })),
    previewed: Object.entries(state.edits)
      .filter(([key, [selector]]) => !failed.includes(key) && find(selector)[0])
      .map(([key]) => state.appearances[key]),
    images: [...new Set(find("img").filter((img) => img.naturalWidth > 40).map((img) => img.src))]
      .filter((source) => source.startsWith("http"))
      .slice(0, MOST_IMAGES),
  };
  if (reported !== (reported = JSON.stringify(message))) send(message);
}

addEventListener("message", ({ source, origin, data }) => {
  if (source !== editor || origin !== dashboard) return;
  const differs = JSON.stringify(data.edits) !== JSON.stringify(state.edits);
  state = data;
  showMode();
  if (differs) failed = pagebandit.show(state.edits);
  const box = find(state.reveal ?? "")[0]?.getBoundingClientRect();
  // `scrollIntoView` would scroll the dashboard around this frame too.
  if (box?.height && (box.top < 0 || box.bottom > innerHeight)) scrollBy(0, box.top - innerHeight / 4);
  report();
});

function step(by) {
  const shown = find(`${TEXTS}, ${BUTTONS}, img`).filter((element) => element.offsetHeight);
  const next = shown.at((shown.indexOf(hovered) + by) % shown.length);
  next?.scrollIntoView({ block: "nearest", behavior: "instant" });
  highlight(next);
}
const KEYS = { ArrowDown: () => step(1), ArrowUp: () => step(-1), Enter: () => hovered && pick(hovered) };

/** While an element is being picked, the page itself hears nothing of the event. */
function intercept(type, handler, when = () => true) {
  const listener = (event) => {
    if (state.mode === "browse" || !when(event)) return;
    event.preventDefault();
    event.stopImmediatePropagation();
    handler?.(event);
  };
  addEventListener(type, listener, true);
}
for (const type of ["pointerdown", "mouseup", "submit"]) intercept(type);
intercept("mousedown", () => focus());
intercept("click", (event) => pick(event.target, event));
intercept("keydown", (event) => KEYS[event.key](), (event) => event.key in KEYS);
addEventListener("pointermove", (event) => highlight(event.target, event), true);
addEventListener("scroll", () => highlight(hovered), true);
document.documentElement.addEventListener("pointerleave", () => highlight(null));
addEventListener("pagehide", () => send({ type: "goodbye" }));

send({ type: "hello" });
setInterval(report, 500); // an app may render its elements long after the page has loaded
