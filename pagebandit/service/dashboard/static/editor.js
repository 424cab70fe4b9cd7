// The editor: rows that come and go, the review before saving, and the element picker's other end.
// The service does all validation, and draft.py describes what is sent.
"use strict";

const editor = document.getElementById("editor");
const review = document.getElementById("review");
const problem = document.getElementById("problem");
const site = document.getElementById("site");

const SCOPE = "[data-row], [data-table], form";
const own = (selector, scope) =>
  all(selector, scope).filter((element) => element.parentElement.closest(SCOPE) === scope);
const fieldOf = (row, key) => own(`[data-key="${key}"]`, row)[0];

function read(scope) {
  const table = {};
  for (const field of own("[data-key]", scope)) {
    table[field.dataset.key] = /checkbox|radio/.test(field.type) ? field.checked : field.value;
  }
  for (const list of own("[data-list]", scope)) table[list.dataset.list] = [...list.children].map(read);
  for (const part of own("[data-table]", scope)) {
    table[part.dataset.table] = { ...table[part.dataset.table], ...read(part) };
  }
  return table;
}

function groupRadios() {
  all(".feature", editor).forEach((feature, index) => {
    const radios = all("[type=radio]", feature);
    const chosen = radios.find((radio) => radio.checked) ?? radios[0];
    for (const radio of radios) radio.name = feature.dataset.group ??= `control-${index}-${Date.now()}`;
    if (chosen) chosen.checked = true;
  });
}

on("click", "[data-adds]", (button) => {
  const list = button.previousElementSibling;
  list.append(document.getElementById(button.dataset.adds).content.cloneNode(true));
  groupRadios();
  list.lastElementChild.querySelector("input:not([type=hidden]), select").focus();
});

on("click", "[data-removes]", (button) => {
  const row = button.closest("[data-row]");
  row.parentElement.nextElementSibling.focus();
  row.remove();
  groupRadios();
});

on("input", "[list=automatic]", (field) => {
  const known = all("#automatic option").find((option) => option.value === field.value);
  if (known) fieldOf(field.closest("[data-row]"), "kind").value = known.dataset.kind;
});

groupRadios();
let saved = JSON.stringify(read(editor));
addEventListener("beforeunload", (event) => {
  if (JSON.stringify(read(editor)) !== saved) event.preventDefault();
});

async function save(dryRun) {
  problem.textContent = "";
  for (const field of all("[aria-invalid]")) field.removeAttribute("aria-invalid");
  try {
    const version = Number(editor.dataset.version);
    return await post("/dashboard/save", { draft: read(editor), version, dry_run: dryRun });
  } catch (error) {
    review.close();
    problem.textContent =
      error.field === "version"
        ? "Someone changed this experiment after you opened it, so nothing was saved. " +
          "Open it in a new tab to see their change, and make yours there."
        : error.message;
    const field = all("[data-table] [data-key], [data-key=more]", editor).find(
      (candidate) => candidate.dataset.key === error.field,
    );
    field?.closest("details")?.setAttribute("open", "");
    field?.setAttribute("aria-invalid", "true");
    field?.focus();
  }
}

editor.addEventListener("submit", async (event) => {
  event.preventDefault();
  const plan = await save(true);
  if (!plan) return;
  if (!plan.changes.length) return toast("Nothing has changed");
  const item = (text) => Object.assign(document.createElement("li"), { textContent: text });
  review.querySelector("ul").replaceChildren(...plan.changes.map(item));
  review.showModal();
});

on("click", "#confirm", async (button) => {
  button.disabled = true;
  const applied = await save(false);
  button.disabled = false;
  if (!applied) return;
  saved = JSON.stringify(read(editor));
  const page = applied.version === 1 ? "/setup" : "";
  proceed(`saved as version ${applied.version}`, `/dashboard/experiments/${applied.name}${page}`);
});

// Only the window that was opened here is listened to, and all it can do is fill in one row.
let picking;
site.value ||= localStorage.getItem("site") ?? "";

on("click", "[data-picks]", (button) => {
  const url = URL.canParse(site.value) && new URL(site.value);
  if (!url || !/^https?:$/.test(url.protocol)) {
    site.focus();
    return toast("First enter your page’s address, starting with https://");
  }
  const service = new URL(editor.dataset.service);
  if (service.host !== location.host) {
    toast(`Type the selector that the picker shows, or open the dashboard at ${service.origin}`);
  }
  localStorage.setItem("site", site.value);
  url.searchParams.set("pb_pick", "1");
  picking = { tab: open(url), field: button.previousElementSibling.querySelector("input") };
});

addEventListener("message", ({ source, data }) => {
  if (!picking?.tab || source !== picking.tab || typeof data?.selector !== "string") return;
  const { field, tab } = picking;
  picking = null;
  tab.close();
  field.value = data.selector;
  const name = fieldOf(field.closest("[data-row]"), "name");
  if (name) name.value ||= String(data.role);
  field.focus();
  toast(`Picked ${data.selector}`);
});
