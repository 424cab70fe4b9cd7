// Nothing is sent or stored without consent, where the tag asks for it, or after a refusal.
import { attempt } from "./attempt.js";
import { options, preview, stored, tag } from "./tag.js";

const assumed = options.consent == null;

// The choice counts from here only where storage cannot keep it.
let unstored;

/** Storage is read every time, since another tab may have withdrawn consent meanwhile. */
export const consented = () => unstored ?? stored(":consent") ?? assumed;

export const choose = (given) => {
  if (!given)
    attempt(() => {
      for (const key in localStorage) if (/^pagebandit:/.test(key)) delete localStorage[key];
    });
  // A refusal is stored only where consent would otherwise be assumed again.
  const kept = (given || assumed) && stored(":consent", given);
  unstored = kept === given ? null : given;
};

/** A preview asks for pages and reports on them, but has no visit to add to. */
export const allowed = () => preview || consented();

/** Posts to an experiment's call, and once more if that fails on the way. */
export const send = async (run, call, body) => {
  const post = () => allowed() && tag.post(`experiments/${run.plan.name}/${call}`, body);
  (await post()) || setTimeout(post, 2000);
};
