// Shows an element's `data-tip` to a mouse, a finger and the keyboard alike. It needs dashboard.js.

const tip = document.getElementById("tip");
let explained = null;

/** Shows the tip of the nearest element that has one, above it, or else hides the tip. */
function explain(target) {
  explained?.removeAttribute("aria-describedby");
  explained = target?.closest?.("[data-tip]");
  tip.hidden = !explained?.dataset.tip;
  if (tip.hidden) return;
  explained.setAttribute("aria-describedby", tip.id);
  tip.textContent = explained.dataset.tip;
  const { left, width, top, bottom } = explained.getBoundingClientRect();
  const [centred, above] = [left + (width - tip.offsetWidth) / 2, top - tip.offsetHeight - 6];
  const rightmost = document.documentElement.clientWidth - tip.offsetWidth - 4;
  tip.style.left = `${Math.max(4, Math.min(centred, rightmost))}px`;
  tip.style.top = `${above < 4 ? bottom + 6 : above}px`;
}

for (const type of ["pointermove", "pointerdown", "click", "focusin"]) {
  document.addEventListener(type, (event) => explain(event.target));
}
document.addEventListener("scroll", () => explain(explained), true);
document.addEventListener("keydown", (event) => event.key === "Escape" && explain(null));

// A chart is one stop for the Tab key, and the arrow keys move along it.
on("keydown", ".plot > svg", (chart, event) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (!step) return;
  event.preventDefault();
  const strips = all(".strip", chart);
  const at = strips.indexOf(explained);
  explain(at < 0 ? strips.at(-1) : (strips[at + step] ?? explained));
});
