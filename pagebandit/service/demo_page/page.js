// The whole of an integration by hand: one call to decide, and one to convert.
const element = (id) => document.getElementById(id);
const form = element("visitor");
let visit;

async function call(name, body) {
  const response = await fetch(`/v1/experiments/demo/${name}`, { method: "POST", body: JSON.stringify(body) });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

const say = (text) => (element("status").textContent = text);

async function arrive() {
  try {
    const decision = await call("decide", { context: Object.fromEntries(new FormData(form)) });
    const { title, offer, image, button } = decision.values;
    visit = decision.visit;
    element("title").textContent = title;
    element("offer").textContent = offer;
    element("image").src = image;
    element("button").textContent = button.text;
    element("button").style.background = button.color;
    const chosen = Object.entries(decision.variants).map((pair) => pair.join(": "));
    say(`You are in the ${decision.group} group. ${chosen.join(", ")}.`);
  } catch (error) {
    say(`The service did not answer (${error.message}), so this is the original page.`);
  }
  document.querySelector("main").classList.remove("waiting");
}

element("button").addEventListener("click", () =>
  call("convert", { visit }).then(() => say("Your conversion was counted."), (error) => say(error.message)));
form.addEventListener("change", arrive);
form.addEventListener("submit", (event) => {
  event.preventDefault();
  arrive();
});
arrive();
