// The editor's way to save: mistakes are marked at their fields, and changes are reviewed first.
import { editor, idOf, mark, read, rowOf, valueOf } from "./editor_form.js";
import { runOn } from "./editor_page.js";
import { pageAddress, sendSightings } from "./stage.js";

const review = document.getElementById("review");
const problem = document.getElementById("problem");
const opened = Number(editor.dataset.version);

function isSelector(text) {
  try {
    document.querySelector(text);
    return true;
  } catch {
    return false;
  }
}

/** What only a browser can judge: selectors, colours, and a date that is half typed. */
function browserMistakes() {
  const mistakes = [];
  const note = (field, message, key = field.dataset.key) =>
    mistakes.push({ row: rowOf(field) === editor ? "" : idOf(rowOf(field)), key, message });
  const edited = (selector) =>
    all(selector, editor).filter((field) => field.value.trim() && field.value !== field.defaultValue);
  for (const field of edited("[data-key=selector], :is([data-kind=click], [data-kind=submit]) [data-key=target]")) {
    if (isSelector(field.value)) continue;
    const tag = field.value.match(/^\s*<(\w+)/)?.[1];
    note(field, `This is not a CSS selector. Pick the element on your page${tag ? `, or write ${tag}` : ""}.`);
  }
  for (const field of edited(":is([data-kind=color], [data-kind=background]) > textarea")) {
    const supports = (value) => CSS.supports(rowOf(field).dataset.kind, value.trim());
    if (supports(field.value)) continue;
    const mended = `#${field.value.trim()}`;
    note(field, `This is not a colour. Choose one, or write it like ${supports(mended) ? mended : "#ff6600"}.`);
  }
  for (const field of all(".moment input", editor).filter((input) => input.validity.badInput)) {
    note(field, "Complete the day and the time, or clear them.", field.closest(".moment").dataset.table);
  }
  return mistakes;
}

function showMistakes(mistakes) {
  const unplaced = mark(mistakes).map(({ message }) => message);
  const marked = all("[aria-invalid]", editor);
  const count = marked.length === 1 ? "One field needs" : `${marked.length} fields need`;
  problem.textContent = [marked.length ? `Nothing was saved. ${count} a correction.` : "", ...unplaced].join(" ").trim();
  const first = marked[0] && document.getElementById(marked[0].getAttribute("aria-describedby"));
  first?.scrollIntoView({ block: "center" });
  (marked[0]?.querySelector("select, input") ?? marked[0])?.focus({ preventScroll: true });
}

function showReview({ changes, conflicts, warnings, version }) {
  const item = (textContent) => Object.assign(document.createElement("li"), { textContent });
  review.querySelector("ul").replaceChildren(...changes.map(item));
  document.getElementById("conflicts").textContent = conflicts.length
    ? `Someone else changed ${conflicts.join(", ")} after you opened this form. The list above says what becomes of their change.`
    : "";
  document.getElementById("warnings").textContent = warnings.join(" ");
  review.dataset.version = version;
  review.showModal();
}

let unsaved = JSON.stringify(read(editor));
addEventListener("beforeunload", (event) => {
  if (unsaved && JSON.stringify(read(editor)) !== unsaved) event.preventDefault();
});

/** Without `reviewed`, the service only says what would change. */
async function save(button, reviewed = null) {
  const own = browserMistakes();
  button.disabled = true;
  try {
    const answer = await post("/dashboard/save", { form: read(editor), opened, reviewed: own.length ? null : reviewed });
    const mistakes = [...own, ...answer.mistakes];
    review.close();
    showMistakes(mistakes);
    if (mistakes.length) return;
    if (!answer.saved) return answer.changes.length ? showReview(answer) : toast("Nothing has changed");
    unsaved = null;
    // The save stands even if this is lost, since the launch check then looks at the page again.
    await sendSightings(answer.name).catch(() => {});
    const isDraft = !opened || document.querySelector(".pill.draft");
    proceed("saved", `/dashboard/experiments/${answer.name}${isDraft ? "/launch" : ""}`);
  } catch (error) {
    review.close();
    problem.textContent = `${error.message} What you typed is still here, and it is safe to save again.`;
  } finally {
    button.disabled = false;
  }
}

editor.addEventListener("submit", (event) => {
  event.preventDefault();
  const unplaced = ["origins", "paths"].filter((key) => !valueOf(editor, key));
  if (!opened && pageAddress()) runOn(pageAddress(), unplaced);
  // A draft reaches no visitor, so a new experiment needs no review.
  save(document.getElementById("submit"), opened ? null : 0);
});
on("click", "#confirm", (button) => save(button, Number(review.dataset.version)));

// Enter in a field would save a form that is half done.
on("keydown", "#editor input", (_, event) => event.key === "Enter" && event.preventDefault());
// Each site has its own tag and its own values, which come with the page.
on("change", "select[data-key=site]", (select) => location.assign(`?site=${encodeURIComponent(select.value)}`));
