// Keeps the page's elements as a decision wants them. The kinds of edit are those of
// element_edits.py.
import { contentEdit } from "./content.js";
import { find } from "./dom.js";
import { attributeEdit, classEdit, styleEdit } from "./properties.js";

const orderEdit = (element, name, value) => () => {
  const first = value.flatMap((child) => find(":scope>" + child, element));
  if (first.some((child, index) => element.children[index] != child)) element.prepend(...first);
};

const KINDS = { attribute: attributeEdit, style: styleEdit, class: classEdit, order: orderEdit };

/** Returns the edits that one of a variant's changes comes to on this element. */
const editsOf = (element, [kind, name, value], feature, undos) => {
  const attribute = (target, ...change) =>
    editsOf(target, ["attribute", ...change], feature, undos);
  // Text or a `src` there would run as code, which only an admin may put on a site.
  if (element.matches("script,base")) throw value;
  if (kind == "text" && element.matches("input")) return attribute(element, "value", value);
  if (kind == "text" && element.matches("img"))
    return [...attribute(element, "src", value), ...attribute(element, "srcset", null)];
  const sources =
    name == "srcset" && element.matches("picture>img") ? find("source", element.parentNode) : [];
  return [
    KINDS[kind]?.(element, name, value, undos) ||
      contentEdit(element, kind == "html", value, feature, undos),
    ...sources.flatMap((source) => attribute(source, name, null)),
  ];
};

/** Until something follows an element, the parser may still be adding to it. */
const isParsed = (node) =>
  document.readyState != "loading" || (node && (node.nextSibling || isParsed(node.parentNode)));

/**
 * Takes a decision's `edits`. `keep` applies them, and is called again after every change to the
 * page. It returns whether an element is still being parsed. `failed` holds the features that could
 * not be applied.
 */
export const makeChanges = (edits) => {
  const undos = [];
  const failed = new Set();
  const features = Object.entries(edits).map(([name, [selector, changes]]) => {
    const feature = { originals: new Set() };
    const edited = new Map();
    return () => {
      let unfinished;
      for (const [element] of edited)
        if (!element.isConnected) feature.replaced = edited.delete(element);
      try {
        for (const element of find(selector))
          if (!edited.has(element)) {
            // Content has no name, unlike an attribute, a style or a class.
            if (!isParsed(element) && changes.some(([, name]) => !name)) unfinished = true;
            else
              edited.set(
                element,
                changes.flatMap((change) => editsOf(element, change, feature, undos)),
              );
          }
        for (const [, made] of edited) made.forEach((edit) => edit());
      } catch {
        failed.add(name);
      }
      return unfinished;
    };
  });
  return {
    failed,
    keep: () => features.filter((keep) => keep())[0],
    undo: () => undos.splice(0).forEach((undo) => undo()),
  };
};
