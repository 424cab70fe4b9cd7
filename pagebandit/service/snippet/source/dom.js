// A selector comes from a user, so it may be invalid. Then it matches nothing.
import { attempt } from "./attempt.js";

export const find = (selector, within = document) =>
  attempt(() => [...within.querySelectorAll(selector)]) || [];

export const elementsOf = (step) => step?.selectors.flatMap((selector) => find(selector)) || [];

export const listen = (type, listener, target = window) =>
  target.addEventListener(type, listener, true);
