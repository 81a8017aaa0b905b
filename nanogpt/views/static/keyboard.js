// What the keyboard needs beyond Gradio's own. A row of choices is one stop for Tab, and arrows move along it.
window.lab ??= {};

lab.arrowStep = ({ key }) => ({ ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 })[key];

document.addEventListener(
  "keydown",
  (event) => {
    const { target } = event;
    // Gradio opens a menu a moment after any key, even the Tab that has just left it.
    if (event.key === "Tab" && target.role === "combobox") return event.stopPropagation();
    const row = target.closest(".lit, .heads, .chooser, fieldset:has([type=radio])");
    if (!row || !lab.arrowStep(event)) return;
    event.preventDefault();
    const choices = [...row.querySelectorAll("button, input")];
    const stride = ["ArrowUp", "ArrowDown"].includes(event.key) ? (row.dataset.columns ?? 1) : 1;
    const next = choices[choices.indexOf(target) + stride * lab.arrowStep(event)];
    next?.focus();
    next?.click();
  },
  true,
);

// On the bars, arrows point and Enter chooses.
lab.pickBarsByKey = (node, pick) => {
  let place = -1;
  node.tabIndex = 0;
  node.addEventListener("keydown", (event) => {
    const bars = node.data.flatMap((trace) => trace.customdata);
    if (event.key === "Enter" && event.target === node) pick(bars[Math.max(0, place)]);
    if (!lab.arrowStep(event)) return;
    event.preventDefault();
    place = Math.min(bars.length - 1, Math.max(0, place + lab.arrowStep(event)));
    Plotly.Fx.hover(node, { xval: place });
  });
  node.on("plotly_afterplot", () => (place = -1));
};
