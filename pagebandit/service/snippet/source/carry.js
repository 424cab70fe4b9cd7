// Passes a visit's id on in links and forms, so that a sale made elsewhere can name it.
import { attempt } from "./attempt.js";
import { consented } from "./consent.js";
import { find } from "./dom.js";
import { awaitsHydration } from "./hydration.js";
import { UNCOUNTED } from "./tag.js";

const carryIn = (element, name, visit) => {
  if (element.matches("form")) {
    if (awaitsHydration(element)) return;
    element =
      element.elements[name] ||
      element.appendChild(Object.assign(document.createElement("input"), { type: "hidden", name }));
  }
  if (element.href) {
    const url = new URL(element.href);
    if (url.searchParams.get(name) == visit) return;
    url.searchParams.set(name, visit);
    element.href = url;
  } else if (element.value != visit) element.value = visit;
};

export const carry = (run) => {
  for (const [selector, name] of run.visit || run.screen.displayed ? run.plan.carry : [])
    for (const element of find(selector))
      attempt(() => carryIn(element, name, (consented() && run.visit) || UNCOUNTED));
};
