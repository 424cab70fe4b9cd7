// The whole of an integration by hand: one call to decide, and one to convert.
const TIME_LIMIT = 3000; // milliseconds
const element = (id) => document.getElementById(id);
const form = element("visitor");
const say = (text) => (element("status").textContent = text);

const original = {
  title: element("title").textContent,
  offer: element("offer").textContent,
  image: element("image").src,
  button: { text: element("button").textContent, color: "" },
};
let visitor; // the one whom the page now stands for

async function call(name, body) {
  const request = { method: "POST", body: JSON.stringify(body), signal: AbortSignal.timeout(TIME_LIMIT) };
  const response = await fetch(`/v1/experiments/demo/${name}`, request).catch(() => null);
  const answer = await response?.json().catch(() => null);
  if (!answer || !response.ok) throw new Error(answer?.error ?? "the service did not answer");
  return answer;
}

function show(values) {
  const { title, offer, image, button } = { ...original, ...values };
  // A variant is a plain text or a table of changes, and the dashboard can make either.
  element("title").textContent = title.text ?? (typeof title === "string" ? title : original.title);
  element("offer").textContent = offer.text ?? (typeof offer === "string" ? offer : original.offer);
  element("image").src = image.src ?? (typeof image === "string" ? image : original.image);
  element("button").textContent = button.text ?? (typeof button === "string" ? button : original.button.text);
  element("button").style.background = button.background ?? button.color ?? "";
  document.querySelector("main").classList.remove("waiting");
}

function describe({ visit, group, variants }) {
  const chosen = Object.entries(variants).map((pair) => pair.join(": ")).join(", ");
  if (visit !== "uncounted") return `You are in the ${group} group. ${chosen}.`;
  const cause = {
    shipped: "This page has been shipped to everyone",
    outside: "You are outside the experiment’s audience",
    crawler: "You were taken for a crawler",
  }[group] ?? `The experiment is not running (it is ${group})`;
  return `${cause}, so your visit is not counted. ${chosen}.`;
}

async function arrive() {
  const own = (visitor = {});
  const context = Object.fromEntries(new FormData(form));
  const decision = await call("decide", { context }).catch((error) => ({ failure: error.message }));
  if (own !== visitor) return;
  own.visit = decision.visit;
  show(decision.values);
  say(decision.failure ? `This is the original page, and nothing is counted: ${decision.failure}.` : describe(decision));
}

async function convert() {
  const own = visitor;
  if (!own.visit || own.visit === "uncounted") return say("This visit is not counted, so neither is your click.");
  if (own.converted) return say("You have converted already. A visitor counts once.");
  try {
    own.converted = (await call("convert", { visit: own.visit })).stored > 0;
    say(own.converted ? "Your conversion was counted." : "Your click was not counted.");
  } catch (error) {
    say(`Your click may not have been counted: ${error.message}.`);
  }
}

element("button").addEventListener("click", convert);
form.addEventListener("change", arrive);
form.addEventListener("submit", (event) => {
  event.preventDefault();
  arrive();
});
arrive();
