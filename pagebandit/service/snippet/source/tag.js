// What the service and the loader hand to the script. The service puts the `Setup` of plans.py in
// place of SETUP.

export const UNCOUNTED = "uncounted";
export const setup = SETUP;
export const api = window.pagebandit;
export const tag = api.tags[setup.tag];
export const { options, stored, preview } = tag;

/** The callbacks that were given to `pagebandit.ready`. */
export const listeners = [];

export const onPath = (pattern, path = tag.path()) => new RegExp(pattern, "i").test(path);
