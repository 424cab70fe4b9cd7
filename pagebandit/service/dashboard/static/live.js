// Keeps the element `#live` current, and applies the filters in it. It needs dashboard.js.

/** What tells a node from its siblings in two readings of a page. */
function identity(node) {
  if (!(node instanceof Element)) return node.nodeName;
  const heading = node.querySelector(":scope > h2, :scope > header > h2")?.textContent;
  return [node.nodeName, node.id, node.getAttribute("class"), node.getAttribute("name"), heading].join();
}

/**
 * Makes `shown` like `fresh` by changing only what differs. Nodes that stay keep the reader's
 * focus, selection and scrolling, which replacing them would lose.
 */
function morph(shown, fresh) {
  if (shown.isEqualNode(fresh)) return;
  if (!(shown instanceof Element)) return void (shown.data = fresh.data);
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === shown.getAttribute(name)) continue; // The reader opens things.
    if (value === null) shown.removeAttribute(name);
    else shown.setAttribute(name, value);
  }
  const waiting = [...shown.childNodes];
  const identities = waiting.map(identity);
  let next = 0;
  for (const child of [...fresh.childNodes]) {
    const at = identities.indexOf(identity(child), next);
    // All texts look alike, so one that is further on says nothing about what has gone.
    if (at < 0 || (at > next && !(child instanceof Element))) {
      shown.insertBefore(child, waiting[next] ?? null);
      continue;
    }
    while (next < at) waiting[next++].remove();
    morph(waiting[next++], child);
  }
  for (const gone of waiting.slice(next)) gone.remove();
}

let updated = new Date();
let readings = 0;
let timer;

/** Reads `#live` again, now and then every `data-seconds`, or says since when it could not. */
async function refresh() {
  const [live, stale] = ["live", "stale"].map((id) => document.getElementById(id));
  const reading = ++readings;
  clearTimeout(timer);
  try {
    // What an open dialog asks must not change under the reader's hand.
    if (document.hidden || live.querySelector("dialog[open]")) return;
    const fresh = await readPage(location.href);
    if (reading !== readings) return;
    morph(live, fresh.getElementById("live"));
    updated = new Date();
    stale.hidden = true;
  } catch (error) {
    if (reading !== readings) return;
    const since = updated.toISOString().slice(0, 19).replace("T", " ");
    stale.querySelector("span").textContent = `Not updated since ${since} UTC: ${error.message}.`;
    Object.assign(stale.querySelector("a"), { href: location.href, hidden: !error.signedOut });
    stale.hidden = false;
  } finally {
    if (reading === readings) timer = setTimeout(refresh, 1000 * live.dataset.seconds);
  }
}

// A filter applies as soon as it is chosen, so the controls never say other than the figures.
on("change", "form.filters", (form) => {
  const query = `?${new URLSearchParams(new FormData(form))}`;
  if (query !== location.search) history.pushState(null, "", query);
  form.querySelector("a[download]").search = query;
  refresh();
});
on("submit", "form.filters", (_, event) => {
  event.preventDefault(); // The address has the filters already, and Back must not meet them twice.
  location.reload();
});

if (document.getElementById("live")) {
  timer = setTimeout(refresh, 1000 * document.getElementById("live").dataset.seconds);
  document.addEventListener("visibilitychange", refresh);
  // After Back, the address has the earlier filters. A reset returns the controls to the markup's.
  const restore = () => refresh().then(() => document.querySelector("form.filters")?.reset());
  addEventListener("popstate", restore);
  addEventListener("pageshow", (event) => event.persisted && restore());
}
