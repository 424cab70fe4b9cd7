// React and Vue take over server-rendered markup by comparing it with what they would render, and
// treat a difference as an error.
import { find } from "./dom.js";

const fiberOf = (node) => node[Object.keys(node).find((key) => /__reactFiber/.test(key))];

/** Next.js and Nuxt can be recognised in advance. Adding or moving nodes has to wait for them. */
export const awaitsHydration = (element) =>
  element.closest("#__nuxt")
    ? window.useNuxtApp?.().isHydrating != false
    : find('[src*="/_next/"]')[0] && !fiberOf(element);

/**
 * Lets a node's text change at once, while a hydrating framework still reads the original.
 *
 * Both frameworks check `nodeType` and then read the text in the same task. React has attached a
 * new fiber to the node by then, and Vue has set `__VUE__`. Only that one reading gets the
 * original; the page's other scripts get what the visitor sees.
 */
export const showOriginalToHydration = (node) => {
  let served, checked;
  if (fiberOf(node) || Object.hasOwn(node, "nodeType")) return;
  for (const key of ["nodeType", "textContent", "nodeValue", "data"]) {
    const original = node[key];
    const get = () => {
      const reader = checked && (fiberOf(node) || window.__VUE__);
      if (key == "nodeType") {
        checked = true;
        queueMicrotask(() => (checked = false));
      } else if (reader && reader != served) {
        queueMicrotask(() => (served = reader));
        return original;
      }
      return Reflect.get(node.__proto__, key, node);
    };
    const set = (value) => Reflect.set(node.__proto__, key, value, node);
    if (original) Object.defineProperty(node, key, { get, set });
  }
};
