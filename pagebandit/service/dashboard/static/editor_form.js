// The editor's form as data: reading it, rows that come and go, and marks on the fields at fault.
// form.py describes what is read.

export const editor = document.getElementById("editor");

const SCOPE = "[data-row], [data-table], form";
export const rowOf = (element) => element.closest("[data-row]") ?? editor;
const own = (selector, scope) =>
  all(selector, scope).filter((element) => element.parentElement.closest(SCOPE) === scope);

/** A row's field, list or table. A setting is in no row, so its row is the form. */
export function fieldOf(row, key) {
  const selector = `[data-key="${key}"], [data-list="${key}"], [data-table="${key}"]`;
  return all(selector, row).find((element) => rowOf(element.parentElement) === row);
}
export const valueOf = (row, key) => fieldOf(row, key).value.trim();
export const rowsOf = (row, key) => [...fieldOf(row, key).children];

let rowsNumbered = 0;
export const idOf = (row) => (row.dataset.id ||= `row-${rowsNumbered++}`);

export function read(scope) {
  const table = scope.matches("[data-row]") ? { id: idOf(scope) } : {};
  for (const field of own("[data-key]", scope)) {
    table[field.dataset.key] = /checkbox|radio/.test(field.type) ? field.checked : field.value;
  }
  for (const list of own("[data-list]", scope)) table[list.dataset.list] = [...list.children].map(read);
  for (const part of own("[data-table]", scope)) {
    table[part.dataset.table] = { ...table[part.dataset.table], ...read(part) };
  }
  return table;
}

/** Tells every listener, as typing does, that a field was changed by a script. */
export const changed = (element) => element.dispatchEvent(new Event("input", { bubbles: true }));

export function fill(field, value) {
  field.value = value;
  changed(field);
}

export function addRow(row, key, template = key) {
  const list = fieldOf(row, key);
  list.append(document.getElementById(`new-${template}`).content.cloneNode(true));
  changed(list);
  return list.lastElementChild;
}

on("click", "[data-adds]", (button) => {
  const row = addRow(rowOf(button), button.dataset.adds, button.dataset.template);
  const fields = all("input, textarea, select:not([data-key=kind])", row);
  fields.find((field) => field.checkVisibility())?.focus();
});

on("click", "[data-removes]", (button) => {
  const list = rowOf(button).parentElement;
  rowOf(button).remove();
  all("button", list.parentElement).findLast((other) => other.checkVisibility())?.focus();
  changed(list);
});

function unmark(field) {
  document.getElementById(field.getAttribute("aria-describedby"))?.remove();
  field.removeAttribute("aria-describedby");
  field.removeAttribute("aria-invalid");
}

/** Writes each mistake under its field, and returns those that have none. */
export function mark(mistakes) {
  all("[aria-invalid]", editor).forEach(unmark);
  const rows = new Map(all("[data-row]", editor).map((row) => [idOf(row), row]));
  return mistakes.filter(({ row, key, message }, index) => {
    const field = key && fieldOf(rows.get(row) ?? editor, key);
    if (!field) return true;
    if (field.hasAttribute("aria-invalid")) return false;
    const note = Object.assign(document.createElement("small"), { className: "mistake", textContent: message });
    field.setAttribute("aria-invalid", "true");
    field.setAttribute("aria-describedby", (note.id = `mistake-${index}`));
    // The note goes under a whole line of fields, which would otherwise fall out of step.
    const line = field.closest(".line, .part");
    if (line) line.append(note);
    else if (field.matches("[data-table]")) field.append(note);
    else field.after(note);
    field.closest("details")?.setAttribute("open", "");
    if (!field.matches("[data-list]") && !field.checkVisibility()) document.getElementById("advanced").checked = true;
    return false;
  });
}

editor.addEventListener("input", ({ target }) => {
  for (const field of all("[aria-invalid]", editor)) {
    if (field.contains(target) || target.closest(".line, .part")?.contains(field)) unmark(field);
  }
});
