// What all pages share. Text from users is only ever set as `textContent` or `value`.
"use strict";

const all = (selector, within = document) => [...within.querySelectorAll(selector)];

/** Calls `handler` with the nearest match, also for elements that are added later. */
function on(type, selector, handler) {
  document.addEventListener(type, (event) => {
    const element = event.target.closest?.(selector);
    if (element) handler(element, event);
  });
}

let toastTimer;
function toast(text) {
  const element = document.getElementById("toast");
  element.textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (element.textContent = ""), 4000);
}

/** Loads a page, by default this one, which then says what was done. */
function proceed(said, address) {
  sessionStorage.setItem("said", said[0].toUpperCase() + said.slice(1));
  if (address) location.assign(address);
  else location.reload();
}

/** Posts JSON. Throws an error that has the service's own words, its `field` and its `status`. */
async function post(address, body) {
  const response = await fetch(address, { method: "POST", body: JSON.stringify(body) }).catch(() => {
    throw new Error("The service did not answer. Check the connection and try again.");
  });
  const answer = await response.json().catch(() => ({ error: response.statusText }));
  if (response.ok) return answer;
  const signedOut = "You are signed out. Sign in again in another tab, then retry here.";
  const message = response.status === 401 ? signedOut : answer.error;
  throw Object.assign(new Error(message), { field: answer.field, status: response.status });
}

/** Reads a dashboard page. Throws an error that says in the reader's words why it could not. */
async function readPage(address) {
  const silent = () => Promise.reject(new Error("the service does not answer"));
  const response = await fetch(address, { signal: AbortSignal.timeout(10_000) }).catch(silent);
  if (response.redirected) throw Object.assign(new Error("your session has ended"), { signedOut: true });
  if (!response.ok) throw new Error(`the service answers with error ${response.status}`);
  return new DOMParser().parseFromString(await response.text().catch(silent), "text/html");
}

/** A form's fields as JSON. `data-into` nests one, and its name may then be any text.
 * An empty field with `data-optional` is left out. */
function bodyOf(form) {
  const body = {};
  for (const field of all("[data-key]", form)) {
    const { key, into } = field.dataset;
    if ("optional" in field.dataset && !field.value) continue;
    const table = into ? (body[into] ??= Object.create(null)) : body;
    table[key] = field.type === "checkbox" ? field.checked : field.value;
  }
  return body;
}

// A form with `data-call` is one call to the admin API.
on("submit", "form[data-call]", async (form, event) => {
  event.preventDefault();
  const { call, goes, reveals } = form.dataset;
  const problem = form.querySelector("[role=alert]");
  const body = bodyOf(form);
  event.submitter.disabled = true;
  try {
    const answer = await post(call, body);
    if (problem) problem.textContent = "";
    if (reveals) reveal(document.getElementById(reveals), answer.key ?? answer.link);
    else proceed(answer.change ?? "done", goes?.replace("{name}", encodeURIComponent(body.name)));
  } catch (error) {
    if (problem) problem.textContent = error.message;
    else toast(error.message);
  }
  event.submitter.disabled = false;
});

/** A new key or link is shown once, in the place of the word KEY. */
function reveal(element, key) {
  const code = element.querySelector("code");
  code.dataset.pattern ??= code.textContent;
  code.textContent = code.dataset.pattern.replace("KEY", () => key);
  for (const hidden of all("[hidden]", element)) hidden.hidden = false;
  element.querySelector("button").focus();
}

on("click", "[data-opens]", (button) => document.getElementById(button.dataset.opens).showModal());
on("click", "[data-closes]", (button) => button.closest("dialog").close());
on("click", "html", (_, event) => {
  for (const menu of all(".menu[open]")) menu.open = menu.contains(event.target);
});
on("keydown", ".menu[open]", (menu, event) => {
  if (event.key !== "Escape") return;
  menu.open = false;
  menu.querySelector("summary").focus();
});

on("click", ".copy button", async (button) => {
  const code = button.parentElement.querySelector("code");
  getSelection().selectAllChildren(code);
  try {
    await navigator.clipboard.writeText(code.textContent);
    toast("Copied");
  } catch {
    toast("Selected. Press Ctrl+C or ⌘C to copy."); // the clipboard needs HTTPS
  }
});

on("click", "#theme", () => {
  const root = document.documentElement.dataset;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.theme = (root.theme ?? system) === "dark" ? "light" : "dark";
  document.cookie = `pagebandit_theme=${root.theme}; path=/dashboard; max-age=31536000; samesite=lax`;
});

for (const tab of all(".tabs [aria-current]")) tab.parentElement.scrollLeft = tab.offsetLeft - 100;
if (sessionStorage.getItem("said")) toast(sessionStorage.getItem("said"));
sessionStorage.removeItem("said");
