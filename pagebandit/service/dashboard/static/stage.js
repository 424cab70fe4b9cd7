// Shows the user's own page in a frame or a window, and talks to picker.js, which runs in it.
// Only that frame or window is listened to, and all that it sends is treated as untrusted text.

const PATIENCE = 2500; // milliseconds after the page has loaded, until the tag counts as missing
const LOAD_PATIENCE = 20_000; // for a page that never finishes loading
const WINDOW_PATIENCE = 6000; // from opening a window, whose load cannot be observed

const element = (id) => document.getElementById(id);
const [stage, address, screen] = ["stage", "address", "screen"].map(element);
const secret = [Date.now(), ...crypto.getRandomValues(new Uint32Array(4))].join("-");

/** Fires "picked" and "report", with what picker.js sent as their `detail`. */
export const page = new EventTarget();
/** What the page has confirmed, by its address, for the launch check. */
export const sightings = new Map();

let frame, peer, peerOrigin, timer;
let wanted = { mode: "browse", edits: {}, selectors: [], appearances: {} };
let width = innerWidth < 700 ? 390 : 1280;

function say(text, tone = "note") {
  Object.assign(element("stage-says"), { textContent: text, className: tone });
}

export const isOpen = () => Boolean(peer);

/** The address that was typed, which need not have its https://. */
export function pageAddress() {
  const typed = address.value.trim();
  const whole = /^https?:\/\//i.test(typed) ? typed : `https://${typed}`;
  return URL.canParse(whole) ? new URL(whole) : null;
}

/** Changes what the page should do: its `mode`, the `edits` to show and the `selectors` to find. */
export function tell(changes = {}) {
  const { reveal, ...lasting } = changes;
  wanted = { ...wanted, ...lasting };
  const mode = element("browse").firstElementChild.checked ? "browse" : wanted.mode;
  if (peerOrigin) peer.postMessage({ ...wanted, mode, reveal }, peerOrigin);
}

function fit() {
  for (const button of all("[data-width]")) button.setAttribute("aria-pressed", button.dataset.width == width);
  if (!frame) return;
  const scale = Math.min(1, screen.clientWidth / width);
  Object.assign(frame.style, {
    width: `${width}px`,
    height: `${screen.clientHeight / scale}px`,
    left: `${(screen.clientWidth - width * scale) / 2}px`,
    transform: `scale(${scale})`,
  });
}

function complainOfSilence() {
  if (peerOrigin) return;
  const service = new URL(stage.dataset.service);
  let text = "The tag is missing from this page, or the address is wrong.";
  if (service.host !== location.host) {
    text = `The tag only talks to the dashboard at ${service.origin}. Open it there to edit on the page.`;
  } else if (frame) {
    text += " If the tag is there, your site forbids frames: choose “Open in a window”.";
  } else if (peer.closed) {
    text = "The window was closed, or your site cuts it off from this one. Clicks in it still arrive here, " +
      "but variants cannot be shown in it. Save the draft, and see them under Preview.";
  }
  say(text, "notice warn");
  element("tag-help").hidden = !frame && peer.closed;
}

function expectHello(milliseconds) {
  clearTimeout(timer);
  timer = setTimeout(complainOfSilence, milliseconds);
}

/** Opens the typed address, or `url`. The tag loads picker.js for this parameter or this name. */
export function openPage(url = pageAddress(), detached = Boolean(peer && !frame)) {
  if (!url) {
    address.focus();
    return say("First type your page’s address, such as https://www.example.com/pricing.", "notice warn");
  }
  address.value = url;
  url = new URL(url);
  url.searchParams.set("pb_pick", secret);
  if (!frame) peer?.close();
  frame = peerOrigin = null;
  screen.replaceChildren();
  screen.hidden = detached;
  stage.querySelector(".tools").hidden = false;
  element("detach").textContent = detached ? "Show it here" : "Open in a window";
  element("tag-help").hidden = true;
  say("Opening your page…");
  if (detached) {
    peer = open(url, "pb_pick", `popup,width=${width},height=${innerHeight}`);
    if (!peer) return say("Your browser blocked the window. Allow pop-ups for this site.", "notice warn");
    return expectHello(WINDOW_PATIENCE);
  }
  frame = Object.assign(document.createElement("iframe"), { name: "pb_pick", title: "Your page", src: url });
  // Without the right to navigate the top, a page that breaks out of frames cannot close the form.
  frame.sandbox = "allow-scripts allow-same-origin allow-forms";
  frame.addEventListener("load", () => expectHello(PATIENCE));
  screen.append(frame);
  expectHello(LOAD_PATIENCE);
  peer = frame.contentWindow;
  fit();
}

function note({ address: seenAt, found, previewed }) {
  const seen = sightings.get(seenAt) ?? { selectors: new Set(), variants: new Set() };
  for (const { selector, count } of found) if (count) seen.selectors.add(selector);
  for (const appearance of previewed) seen.variants.add(appearance);
  sightings.set(seenAt, seen);
}

/** Stores what the pages have confirmed for the launch check of this experiment. */
export function sendSightings(name) {
  const pages = [...sightings].map(([address, { selectors, variants }]) => ({
    address,
    selectors: [...selectors],
    variants: [...variants],
  }));
  return post(`/dashboard/experiments/${name}/sightings`, { pages });
}

const announce = (data) => page.dispatchEvent(new CustomEvent(data.type, { detail: data }));

addEventListener("message", ({ source, origin, data }) => {
  if (data?.type === "goodbye" && origin === peerOrigin) {
    peerOrigin = null; // a page that is leaving is no longer the source of its last message
    return expectHello(WINDOW_PATIENCE);
  }
  if (!peer || source !== peer) return;
  if (data?.type === "hello") {
    peerOrigin = origin;
    element("tag-help").hidden = true;
    say(frame ? "" : "Your page is open in a window of its own. Put the two side by side.");
    return tell();
  }
  if (data?.type === "report") {
    if (document.activeElement !== address) address.value = data.address;
    note(data);
  }
  announce(data);
});

// A site with a Cross-Origin-Opener-Policy reaches this tab only through picked.js.
new BroadcastChannel("picked").addEventListener("message", ({ data }) => {
  if (data.secret === secret) announce({ ...data, type: "picked" });
});

on("click", "#open", () => openPage());
on("click", "#detach", () => openPage(pageAddress(), Boolean(frame)));
on("change", "#browse", () => tell());
on("click", "[data-width]", (button) => {
  width = Number(button.dataset.width);
  fit();
  if (!frame) openPage();
});
on("keydown", "#address", (_, event) => {
  if (event.key !== "Enter") return;
  event.preventDefault();
  address.blur();
  openPage();
});
new ResizeObserver(fit).observe(screen);
if ("opensAtOnce" in stage.dataset) openPage();
