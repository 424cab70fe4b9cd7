// The Ship dialog opens on the best page that Results names. It needs dashboard.js.

const note = Object.assign(document.createElement("p"), { className: "notice" });

on("click", "[data-opens=ship]", async () => {
  const dialog = document.getElementById("ship");
  const controls = all("select, .primary", dialog);
  let best = document.getElementById("best");
  if (!best) {
    for (const control of controls) control.disabled = true;
    const results = await readPage(document.querySelector(".tabs a").href).catch(() => null);
    best = results?.getElementById("best");
    for (const control of controls) control.disabled = false;
  }
  note.textContent = best?.dataset.note ?? "";
  dialog.querySelector("p").after(note);
  for (const { dataset } of best ? all("[data-best]", best) : []) {
    const choice = controls.find((control) => control.dataset.key === dataset.of);
    if (choice) choice.value = dataset.best;
  }
});
