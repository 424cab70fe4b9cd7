// The tag that users paste, one for a whole site.
import { attempt } from "./attempt.js";
import { load } from "./load.js";

attempt(() => {
  const options = document.currentScript.dataset;
  const name = "site=" + options.site;
  const { expire } = load(options, options.service, name);
  // Unlike a <script> element, an import holds up no `load` event, and Trusted Types allow it.
  import(options.service + "/pagebandit.js?" + name).catch(expire);
});
