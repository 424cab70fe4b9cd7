// Puts a variant's text or HTML in place of an element's own. The page's nodes all stay where they
// are, since a framework may hold them.
import { find } from "./dom.js";
import { showOriginalToHydration } from "./hydration.js";
import { attributeEdit, styleEdit } from "./properties.js";

const textNodes = (node) => (node.wholeText ? [node] : [...node.childNodes].flatMap(textNodes));

/** The text nodes that hold an element's words, without icons and without labels that it hides. */
const wordNodes = (element) =>
  textNodes(element).filter(({ data, parentNode: parent }) => {
    const aside =
      parent != element &&
      (parent.closest("svg") ||
        getComputedStyle(parent).display == "none" ||
        !/[\p{L}\p{N}\p{Sc}]/u.test(data) ||
        // An icon font draws a name such as `arrow_forward` as its icon.
        (/^\s*[a-z_]+\s*$/.test(data) && /icon|symbol/.test(parent.className)));
    return data.trim() && !aside;
  });

/** Replaces the content, and adds the ways back to `undos`. */
const write = (element, nodes, isHtml, value, undos) => {
  const setData = (node, data) => {
    const before = node.data;
    [node, node.parentNode].forEach(showOriginalToHydration);
    node.data = data;
    undos.push(() => node.data == data && (node.data = before));
  };
  const hide = (child) => styleEdit(child, "display", "none", undos)();
  const add = (...added) => {
    element.prepend(...added);
    undos.push(() => added.forEach((node) => node.remove()));
  };
  if (isHtml) {
    const template = document.createElement("template");
    template.innerHTML = value;
    // A hidden field would still be validated and sent.
    for (const field of find(":enabled", element)) attributeEdit(field, "disabled", "", undos)();
    for (const node of element.childNodes)
      node.style ? hide(node) : node.wholeText && setData(node, "");
    add(...template.content.childNodes);
  } else if (nodes[0]) {
    const main =
      nodes.find((node) => node.parentNode == element) ||
      nodes.reduce((longest, node) => (node.length > longest.length ? node : longest));
    for (const node of nodes)
      setData(node, node == main ? node.data.replace(/\S(.*\S)?/s, () => value) : "");
    find("br", element).forEach(hide);
  } else add(new Text(value));
};

/**
 * An edit that stands in for the original words only. `feature.originals` holds the
 * words that its elements first had. Once one has been replaced, a new one with other words is
 * taken for the page's own doing, such as a button that now says "Added to cart".
 */
export const contentEdit = (element, isHtml, value, feature, undos) => {
  // HTML stays while the page changes what it hides, as long as the element's own nodes stay too.
  const state = () =>
    isHtml ? "" + [...element.childNodes].map((node) => node.data) : element.textContent;
  const ways = [];
  const undo = () => ways.splice(0).forEach((way) => way());
  let left, hadWords;
  undos.push(undo);
  return () => {
    if (state() === left) return;
    undo();
    const nodes = wordNodes(element);
    const words = nodes.map((node) => node.data.trim()).join("");
    if (words && !hadWords && !feature.replaced) feature.originals.add(words);
    hadWords ||= words;
    if (!hadWords || feature.originals.has(words)) write(element, nodes, isHtml, value, ways);
    left = state();
  };
};
