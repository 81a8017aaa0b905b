// Gradio's controls: telling the bridge what the user does to them, and setting them from a reply.
window.lab ??= {};

(() => {
  const painted = {}; // for each control, each property as JSON
  let updates = {};

  const update = (id, properties) => {
    for (const [name, value] of Object.entries(properties)) {
      const json = JSON.stringify(value);
      if ((painted[id] ??= {})[name] === json) continue;
      painted[id][name] = json;
      (updates[id] ??= {})[name] = value;
      if (name === "choices") delete painted[id].value; // a menu has to find its value among them again
    }
  };

  // Called by Gradio, which takes an update for every control.
  lab.takeUpdates = () => {
    const taken = lab.gradio.layout.controls.map((id) => ({ __type__: "update", ...updates[id] }));
    updates = {};
    return taken;
  };

  // A control that the user has touched since the request left keeps its value.
  lab.paint = (view, waitingActions, editedFields) => {
    for (const [id, shown] of Object.entries(view)) {
      const { kind, edits, calls } = lab.gradio.layout.parts[id] ?? { kind: typeof shown === "string" ? "panel" : "control" };
      if (kind !== "control") {
        lab.show(id, shown);
        continue;
      }
      const { value, open, ...rest } = shown;
      update(id, rest);
      if (editedFields.includes(edits) || (calls && waitingActions.includes(calls))) continue;
      if (value !== undefined) update(id, { value });
      if (open !== undefined) update(id, { open });
    }
    if (Object.keys(updates).length) lab.gradio.paint();
  };

  lab.showTab = (tab) => {
    updates.tabs = { selected: tab };
    lab.gradio.paint();
    scrollTo(0, 0);
  };

  lab.input = (id, value) => {
    const { tab, edits, calls } = lab.gradio.layout.parts[id] ?? {};
    const property = "open" in (painted[id] ?? {}) ? "open" : "value";
    if (!painted[id] || painted[id][property] === JSON.stringify(value)) return;
    painted[id][property] = JSON.stringify(value);
    if (id === "language") lab.speak(value);
    else if (edits) lab.edit(tab, edits, value);
    else lab.act(tab, calls, value, true);
  };

  // The browser's own events, and not Gradio's, which stop while the connection is lost.
  const controlOf = (element) => {
    for (let at = element; at; at = at.parentElement) {
      if (lab.gradio?.layout?.controls.includes(at.id)) return at.id;
      if (lab.gradio?.layout?.parts[at.id]) return null;
    }
  };

  const report = ({ target }) => {
    const id = target.role !== "combobox" && target.role !== "listbox" && controlOf(target);
    if (!id || !target.matches("input, textarea")) return;
    const isNumber = ["number", "range"].includes(target.type);
    if (isNumber && target.value === "") return; // half typed
    lab.input(id, target.type === "checkbox" ? target.checked : isNumber ? target.valueAsNumber : target.value);
  };
  document.addEventListener("input", report);
  // On leaving its box, a slider pulls a number back into range.
  let leftBox = null;
  document.addEventListener("focusout", ({ target }) => {
    if (target.type !== "number") return;
    leftBox = target;
    setTimeout(() => {
      leftBox = null;
      report({ target });
    });
  });

  document.addEventListener("click", ({ target, detail }) => {
    const { tab, calls } = lab.gradio?.layout?.parts[target.closest("button")?.id] ?? {};
    const isDoubled = detail > 1 && !target.closest(".repeats"); // a double click is one press
    const isTooSoon = target.closest(".uploading button.primary"); // it would go on with the file before
    if (!calls || isDoubled || isTooSoon) return;
    if (leftBox) report({ target: leftBox }); // a tap comes before the timer
    lab.act(tab, calls);
  });

  // Enter in a box does what the button after it does.
  document.addEventListener("keydown", ({ key, keyCode, target, isComposing }) => {
    const confirmsPinyin = isComposing || keyCode === 229; // Safari gives only the code
    if (key === "Enter" && !confirmsPinyin) target.closest(".submits")?.closest(".column").querySelector("button.submit")?.click();
  });
})();
