// Takes the script's place while the dashboard's editor has the page open. Nothing is hidden,
// asked or stored, and variants are shown through the very code that visitors get.
import { makeChanges } from "./edits.js";
import { watch } from "./watch.js";

let changes;
watch(() => changes?.keep());

/** Shows a decision's `edits` in place of the last. Returns the features that could not be applied. */
window.pagebandit.show = (edits) => {
  changes?.undo();
  changes = makeChanges(edits);
  changes.keep();
  return [...changes.failed];
};
import(new URL("pagebandit-picker.js", import.meta.url));
