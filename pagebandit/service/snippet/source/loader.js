// The tag that users paste, one for a whole site.
import { attempt } from "./attempt.js";
import { load } from "./load.js";

attempt(() => {
  const options = document.currentScript.dataset;
  const name = "site=" + options.site;
  const { expire } = load(options, options.service, name);
  const url = options.service + "/pagebandit.js?" + name;
  // Unlike a <script> element, an import is allowed by Trusted Types, and in Chromium holds up no
  // `load` event. In Firefox and Safari it does, so a fetch brings the script into the cache first.
  const get = () => import(url);
  (/Chrome/.test(navigator.userAgent) ? get() : fetch(url).then(get)).catch(expire);
});
