// Ties the form to the page beside it: a click there makes a row here, and a variant that is being
// typed here is shown there.
import { refreshOffers } from "./editor_conditions.js";
import { addRow, editor, fieldOf, fill, idOf, read, rowOf, rowsOf, valueOf } from "./editor_form.js";
import { isOpen, openPage, page, pageAddress, tell } from "./stage.js";

const isNew = editor.dataset.version === "0";
const features = () => rowsOf(editor, "features");
const pickedGoals = () => rowsOf(editor, "goals").filter((goal) => /click|submit/.test(valueOf(goal, "kind")));

/** A feature without a selector stands for the elements that are marked with its name. */
function selectorOf(row) {
  if (row.matches(".goal")) return valueOf(row, "target");
  const name = valueOf(row, "name");
  return valueOf(row, "selector") || (name && `[data-pagebandit=${JSON.stringify(name)}]`);
}
const rowFor = (rows, { selector, known }) => rows.find((row) => [selector, ...known].includes(selectorOf(row)));

let awaited; // the button that asked for a pick; without one, a click adds an element to test
let glances = {}; // the service's reading of each variant, by the id of its row
let latest = { found: [], images: [] }; // the page's last report

// Picking

function awaitPick(button) {
  awaited?.setAttribute("aria-pressed", "false");
  awaited = button;
  awaited?.setAttribute("aria-pressed", "true");
  tell({ mode: button?.closest("#goals") ? "goal" : "element" });
}

on("click", "[data-picks], #pick-goal", (button) => {
  awaitPick(button === awaited ? null : button);
  if (!awaited) return;
  if (!isOpen()) openPage();
  if (!pageAddress()) return awaitPick(null);
  document.querySelector("#browse input").checked = false;
  tell();
  toast("Now click it on your page");
});

/** Adds the page to where the experiment runs. An empty list of an older one means everywhere. */
export function runOn(url, keys = ["origins", "paths"]) {
  const route = url.hash.startsWith("#/") ? url.hash.split("?")[0] : "";
  const places = { origins: url.origin, paths: url.pathname + route };
  for (const key of keys) {
    const lines = valueOf(editor, key).split("\n").filter(Boolean);
    const covered = lines.some((line) => line.includes("*") || line.replace(/\/$/, "") === places[key].replace(/\/$/, ""));
    if ((isNew || lines.length) && !covered) fill(fieldOf(editor, key), [...lines, places[key]].join("\n"));
  }
}

/** `row` is the one that asked for the pick. Without one, what has a row already is only focused. */
function takeGoal(picked, row) {
  const known = !row && rowFor(pickedGoals(), picked);
  if (!known) {
    row ??= addRow(editor, "goals");
    fieldOf(row, "kind").value = picked.kind;
    fill(fieldOf(row, "target"), picked.selector);
  }
  fieldOf(known || row, "kind").focus();
}

function takeElement(picked, row) {
  const known = !row && rowFor(features(), picked);
  if (!known && !row) {
    row = addRow(editor, "features");
    fieldOf(all(".part", row).at(-1), "kind").value = { image: "src", section: "hidden" }[picked.role] ?? "text";
  }
  if (!known) {
    fieldOf(row, "role").value = picked.role;
    fill(fieldOf(row, "selector"), picked.selector);
  }
  all("textarea, select", known || row).findLast((field) => field.checkVisibility()).focus();
}

page.addEventListener("picked", ({ detail: { address, element, goal } }) => {
  const row = awaited?.closest("[data-row]");
  const forGoal = awaited?.closest("#goals");
  awaitPick(null);
  toast("");
  if (forGoal) takeGoal(goal, row);
  else takeElement(element, row);
  const url = new URL(address);
  runOn(url, forGoal ? ["origins"] : undefined);
  const name = fieldOf(editor, "name");
  if (!name.value) fill(name, url.pathname.replace(/\.\w+$/, "").match(/[a-z0-9]+/gi)?.join("-").slice(0, 50) ?? "home-page");
});

// A new variant most likely changes what the one before it changes.
on("click", "[data-adds=variants]", (button) => {
  const [before, added] = rowsOf(rowOf(button), "variants").slice(-2).map((row) => fieldOf(rowsOf(row, "parts")[0], "kind"));
  if (added && !/original|hidden|json/.test(before.value)) fill(added, before.value);
});

// Showing

const shownOf = (feature) =>
  rowsOf(feature, "variants").find((variant) => variant.matches(".shown")) ??
  rowsOf(feature, "variants").find((variant) => fieldOf(variant, "control").checked);

function show(reveal) {
  const [edits, appearances] = [{}, {}];
  for (const feature of features()) {
    const [shown, selector] = [shownOf(feature), selectorOf(feature)];
    for (const variant of rowsOf(feature, "variants")) {
      variant.querySelector("[data-shows]").setAttribute("aria-pressed", variant === shown);
    }
    const glance = shown && glances[idOf(shown)];
    if (!glance || !selector) continue;
    edits[idOf(feature)] = [selector, glance.edits];
    appearances[idOf(feature)] = glance.appearance;
  }
  const selectors = [...features(), ...pickedGoals()].map(selectorOf);
  tell({ edits, appearances, selectors: selectors.filter(Boolean), reveal });
}

function choose(variant) {
  for (const other of variant.parentElement.children) other.classList.toggle("shown", other === variant);
  show(selectorOf(rowOf(variant.parentElement)));
}
on("focusin", ".variant", choose);
on("click", ".variant", (variant) => variant.isConnected && choose(variant));

/** The service names the variants and turns them into edits, exactly as it will once they are saved. */
let asked;
async function glance() {
  const call = { site: valueOf(editor, "site"), features: features().map(read) };
  const question = JSON.stringify(call);
  if (question === asked) return show();
  asked = question;
  const answer = await post("/dashboard/glance", call).catch((error) => toast(error.message));
  if (question !== asked) return;
  if (!answer) return (asked = null);
  glances = answer;
  for (const feature of features()) {
    for (const variant of rowsOf(feature, "variants")) {
      const { feature: featureName = "", name = "" } = glances[idOf(variant)] ?? {};
      fieldOf(variant, "name").placeholder = name;
      feature.querySelector("h3").textContent = fieldOf(feature, "name").placeholder = featureName;
    }
  }
  refreshOffers();
  show();
}

function describeFinds() {
  for (const row of [...features(), ...rowsOf(editor, "goals")]) {
    const found = latest.found.find(({ selector }) => selector === selectorOf(row));
    const { count, visible, words = "" } = found ?? {};
    const fault = count === 0 ? "It is not on this page." : count > 1 ? `It stands for ${count} elements.` : found && !visible ? "It is not visible at the moment." : "";
    const note = row.querySelector("[data-found]");
    note.textContent = fault || (row.matches(".goal") && words ? `“${words.slice(0, 60)}”` : "");
    note.classList.toggle("warn", count === 0);
    for (const original of all(".original", row)) original.textContent = words;
  }
}

page.addEventListener("report", ({ detail }) => {
  latest = detail;
  describeFinds();
});

// Colours and images

on("input", ".part [type=color]", (swatch) => fill(fieldOf(rowOf(swatch), "value"), swatch.value));

on("click", "[data-chooses-image]", (button) => {
  const gallery = document.getElementById("gallery");
  const choice = (src) => {
    const image = Object.assign(document.createElement("img"), { src, alt: src.split("/").pop() });
    const option = document.createElement("button");
    option.append(image);
    option.addEventListener("click", () => {
      gallery.close();
      fill(fieldOf(rowOf(button), "value"), src);
    });
    return option;
  };
  gallery.querySelector(".gallery").replaceChildren(...latest.images.map(choice));
  gallery.showModal();
});

function matchSwatch(field) {
  const swatch = field.closest(".part")?.querySelector("[type=color]");
  if (swatch && /^#[0-9a-f]{6}$/i.test(field.value)) swatch.value = field.value;
}

function tidyRows() {
  for (const feature of features()) {
    const radios = all("[type=radio]", feature);
    const control = radios.find((radio) => radio.checked) ?? radios[0];
    for (const radio of radios) radio.name = `control-${idOf(feature)}`;
    if (control) control.checked = true;
  }
  for (const part of all(".part", editor)) {
    if (part.dataset.kind !== valueOf(part, "kind")) part.dataset.kind = valueOf(part, "kind");
    matchSwatch(fieldOf(part, "value"));
  }
  for (const goal of rowsOf(editor, "goals")) goal.dataset.kind = valueOf(goal, "kind");
}

let typing;
editor.addEventListener("input", ({ target }) => {
  if (target.matches("textarea")) matchSwatch(target);
  else {
    tidyRows();
    describeFinds();
  }
  clearTimeout(typing);
  typing = setTimeout(glance, 80);
});
tidyRows();
awaitPick(null);
glance();
