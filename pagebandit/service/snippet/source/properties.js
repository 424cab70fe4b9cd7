// Edits to an element's attributes, styles and classes. An edit is a function that is called after
// every change to the page. Making one adds the way back to `undos`.
import { listen } from "./dom.js";

/** Sets a property, and again if the page puts the original back, or whatever it puts if `insists`. */
const propertyEdit = (element, get, set, value, undos, insists) => {
  const before = get();
  let left = {};
  undos.push(() => get() === left && set(before));
  return () => {
    // A `data:` URL is a lazy loader's placeholder, which the real original is yet to replace.
    if (get() === left || !(get() === before || insists || /^data:/.test(before))) return;
    set(value);
    left = get();
    // A CSS transition would begin at the original's colour.
    for (const animation of element.getAnimations({ subtree: true }))
      if (animation.transitionProperty) animation.finish();
  };
};

export const attributeEdit = (element, name, value, undos) => {
  const set = (text) => {
    if (text === null) element.removeAttribute(name);
    else element.setAttribute(name, text);
    // A browser goes on showing the old image until the new one has come.
    if (text && /^src/.test(name) && element.decode) {
      const hidden = element.animate({ opacity: [0, 0] }, 6e4);
      for (const type of ["load", "error"])
        listen(type, () => element.complete && hidden.cancel(), element);
    }
  };
  return propertyEdit(
    element,
    () => element.getAttribute(name),
    set,
    value,
    undos,
    name == "srcset" && !value,
  );
};

export const styleEdit = (element, name, value, undos) => {
  const { style } = element;
  if (value && !CSS.supports(name, value)) throw value;
  const set = (text) => style.setProperty(name, text, text == value ? "important" : "");
  return propertyEdit(
    element,
    () => style.getPropertyValue(name),
    set,
    value,
    undos,
    name == "display",
  );
};

export const classEdit = (element, name, value, undos) => {
  const set = (on) => element.classList.toggle(name, on);
  return propertyEdit(element, () => element.classList.contains(name), set, value, undos);
};
