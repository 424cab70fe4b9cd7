// Conditions and rules: the fields, values and variants that their rows offer.
import { editor, fieldOf, fill, idOf, rowOf, rowsOf, valueOf } from "./editor_form.js";

const offered = JSON.parse(editor.dataset.offered);
const valuesOf = new Map(offered.values.map(({ field, values }) => [field, values]));

/** Sets the options, given as [value, label]. Those that stay are kept, as the list may be open. */
function setOptions(select, options) {
  const [shown, chosen] = [[...select.options], select.value];
  if (shown.length === options.length && shown.every((option, at) => option.value === options[at][0])) {
    return shown.forEach((option, at) => option.textContent === options[at][1] || (option.textContent = options[at][1]));
  }
  select.replaceChildren(...options.map(([value, label]) => new Option(label, value, false, value === chosen)));
}

/** The fields that a condition can name. A segment is a flag, but cannot depend on another. */
function knownFields(withSegments) {
  const fields = new Map(offered.fields.map((field) => [field.name, field]));
  for (const row of rowsOf(editor, "context")) {
    const name = valueOf(row, "name");
    fields.set(name, { label: fields.get(name)?.label ?? name, kind: valueOf(row, "kind") });
  }
  for (const row of withSegments ? rowsOf(editor, "segments") : []) {
    fields.set(valueOf(row, "name"), { label: `Is in the segment ${valueOf(row, "name")}`, kind: "flag" });
  }
  fields.delete("");
  return fields;
}

const listed = (field) => (field.value.match(/"(?:[^"]|"")*"|[^,\s][^,]*/g) ?? []).map((text) => text.trim());

function offerValues(condition, fields) {
  const name = valueOf(condition, "field");
  const labels = [...fields].map(([value, { label }]) => [value, label]);
  if (name && !fields.has(name)) labels.push([name, name]);
  setOptions(fieldOf(condition, "field"), [["", "Choose…"], ...labels]);
  condition.dataset.kind = fields.get(name)?.kind ?? "";
  const values = condition.dataset.kind === "flag" ? ["yes", "no"] : (valuesOf.get(name) ?? []);
  const offers = condition.querySelector(".offers");
  if (offers.textContent !== values.join("")) {
    const button = (textContent) => Object.assign(document.createElement("button"), { type: "button", textContent });
    offers.replaceChildren(...values.map(button));
  }
  const chosen = listed(fieldOf(condition, "values")).map((value) => value.toLowerCase());
  for (const offer of offers.children) offer.setAttribute("aria-pressed", chosen.includes(offer.textContent));
}

on("click", ".offers button", ({ textContent: value, parentElement }) => {
  const field = fieldOf(rowOf(parentElement), "values");
  const others = listed(field).filter((other) => other.toLowerCase() !== value);
  fill(field, (others.length < listed(field).length ? others : [...others, value]).join(", "));
});

on("change", "[data-key=field]", (select) => {
  const condition = rowOf(select);
  fieldOf(condition, "test").value = condition.dataset.kind === "number" ? "between" : "is";
  fill(fieldOf(condition, "values"), "");
});

on("input", "[list=automatic]", (field) => {
  const known = offered.fields.find(({ name }) => name === field.value);
  if (known) fill(fieldOf(rowOf(field), "kind"), known.kind);
});

function variantLabel(feature, variant) {
  const said = rowsOf(variant, "parts").map((part) => {
    const kind = fieldOf(part, "kind");
    return /hidden|original/.test(kind.value) ? kind.selectedOptions[0].text : valueOf(part, "value");
  });
  return `${feature.querySelector("h3").textContent}: ${said.join(", ").slice(0, 70) || "(empty)"}`;
}

export function refreshOffers() {
  const [plain, withSegments] = [knownFields(false), knownFields(true)];
  for (const condition of all(".condition", editor)) {
    offerValues(condition, condition.closest("[data-list=segments]") ? plain : withSegments);
  }
  const variants = rowsOf(editor, "features").flatMap((feature) =>
    rowsOf(feature, "variants").map((variant) => [idOf(variant), variantLabel(feature, variant)]),
  );
  for (const select of all("[data-key=variant]", editor)) setOptions(select, [["", "Choose…"], ...variants]);
}

// While a variant is typed, its label is refreshed only at each pause, by editor_page.js.
editor.addEventListener("input", ({ target }) => target.matches("textarea") || refreshOffers());
refreshOffers();
