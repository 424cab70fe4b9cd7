// The client for any server that has `fetch`. index.d.ts describes its options and results.

const VISITOR = "pb_visitor";
const PREVIEW = "pb_preview";
const VISITOR_SECONDS = 180 * 24 * 3600;
const PREVIEW_SECONDS = 3600;
const UNCOUNTED = "uncounted";
// A cookie is the visitor's to write, and our calls carry a key. Only an id of the form that we
// make is taken, so that nobody can pose as a customer whose id they know.
const OWN_ID = /^[0-9a-f-]{32,36}$/;

// A new visitor must get one id, however many experiments their first page asks for.
const newIds = new WeakMap();

export async function decide(experiment, request, options) {
  const { control, consent = true } = options;
  const visitor = read(request, options.visitor);
  const cookies = [];
  if (consent && !options.visitor) cookies.push(cookie(VISITOR, visitor.id, VISITOR_SECONDS));
  if (visitor.query.has(PREVIEW)) {
    cookies.push(cookie(PREVIEW, visitor.preview, visitor.preview ? PREVIEW_SECONDS : 0));
  }
  let answer = { visit: UNCOUNTED, variants: {}, values: {} };
  try {
    if (consent || visitor.preview) {
      const path = `experiments/${encodeURIComponent(experiment)}/decide`;
      answer = await post(path, question(visitor, options), options);
    }
  } catch (error) {
    (options.onError ?? console.warn)(new Error(`pagebandit: ${experiment}: ${error.message}`));
  }
  const { visit, variants } = answer;
  const publicUrl = options.publicUrl ?? setting("PUBLIC_URL") ?? options.url ?? setting("URL");
  const beacon =
    visit === UNCOUNTED
      ? null
      : { url: endpoint(publicUrl, "convert"), body: JSON.stringify({ visit, event: "display" }) };
  return {
    visit,
    variants,
    values: { ...control, ...Object.fromEntries(Object.entries(answer.values).filter(changes)) },
    cookies,
    beacon,
    html: beacon ? markup(visit, beacon, options.nonce) : "",
    headers: new Headers([
      ["cache-control", "private, no-cache"],
      ...cookies.map((text) => ["set-cookie", text]),
    ]),
  };
}

export async function convert(request, event = {}, options = {}) {
  const visitor = read(request, options.visitor);
  if (visitor.isNew || visitor.preview) return true;
  try {
    await post("convert", { visitor: visitor.id, ...event }, { timeout: 5000, ...options });
    return true;
  } catch (error) {
    (options.onError ?? console.warn)(new Error(`pagebandit: convert: ${error.message}`));
    return false;
  }
}

/** What a request says of its visitor. Node's has plain headers, and a URL without an origin. */
function read(request, ownId) {
  const { headers, url = "" } = request;
  const header = (name) => String((headers.get ? headers.get(name) : headers[name]) ?? "");
  const stored = (name) => header("cookie").match(`(?:^|; *)${name}=([^;]*)`)?.[1] ?? "";
  const known = ownId || stored(VISITOR).match(OWN_ID)?.[0];
  if (!known && !newIds.has(headers)) newIds.set(headers, crypto.randomUUID());
  const query = new URLSearchParams(url.match(/\?([^#]*)/)?.[1]);
  const ours = [...query].filter(([name]) => /^pb[._]/.test(name));
  const linked = query.get(PREVIEW) === "off" ? "" : new URLSearchParams(ours).toString();
  const preview = query.has(PREVIEW) ? linked : stored(PREVIEW);
  return { id: known || newIds.get(headers), isNew: !known, header, query, preview };
}

function question({ id, header, query, preview }, { context, step }) {
  return {
    visitor: id,
    context,
    step,
    // A page may be prefetched or scraped and never seen, so it counts only once it is displayed.
    confirm: true,
    user_agent: header("user-agent"),
    accept_language: header("accept-language"),
    address: header("x-forwarded-for").split(",")[0].trim().slice(0, 64),
    arrival: { query: query.toString(), referrer: header("referer") },
    preview_link: preview,
  };
}

async function post(path, body, { url = setting("URL"), key = setting("KEY"), timeout = 500 }) {
  if (!url || !key) throw new Error("set PAGEBANDIT_URL and PAGEBANDIT_KEY");
  const response = await fetch(endpoint(url, path), {
    method: "POST",
    headers: { authorization: `Bearer ${key}` },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(timeout),
  });
  if (!response.ok) throw new Error(`${response.status} ${(await response.text()).slice(0, 300)}`);
  return response.json();
}

function markup(visit, beacon, nonce) {
  const values = JSON.stringify([beacon.url, beacon.body]).replaceAll("<", "\\u003c");
  const allowed = nonce ? ` nonce="${nonce.replace(/[^\w+/=-]/g, "")}"` : "";
  return (
    `<meta data-pagebandit-visit="${visit}"><script${allowed}>(function shown() {` +
    `document.hidden ? document.addEventListener("visibilitychange", shown, { once: true })` +
    ` : navigator.sendBeacon(...${values}) })()</script>`
  );
}

// A variant of `{}` leaves the page as it is, so its feature keeps the caller's own value.
const changes = ([, value]) => JSON.stringify(value) !== "{}";
const endpoint = (url, path) => `${url.replace(/\/+$/, "")}/v1/${path}`;
const cookie = (name, value, age) => `${name}=${value}; Max-Age=${age}; Path=/; SameSite=Lax`;
const setting = (name) => globalThis.process?.env?.[`PAGEBANDIT_${name}`] || undefined;
