// The glue between Gradio and the browser: who the visitor is, their language, charts and downloads.
window.lab ??= {};

lab.stored = (key, fresh, replace = false) => {
  try {
    if (replace || !localStorage.getItem(key)) localStorage.setItem(key, fresh);
    return localStorage.getItem(key);
  } catch {
    return fresh; // storage can be blocked inside a frame
  }
};

lab.arrive = () => {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  const fresh = Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
  const language = lab.stored("nanogpt-lab-language", "") || (navigator.language.startsWith("zh") ? "zh" : "en");
  return [lab.stored("nanogpt-lab-visitor", fresh), language];
};

lab.chooseLanguage = (language) => lab.stored("nanogpt-lab-language", language, true);

// Translates the fixed labels, and returns a new value for the open tab's `redraw`.
lab.speak = async (language, tabs, counters) => {
  // Gradio's own settings panel switches with this function; it has no public name.
  (await import(new URL(lab.gradioCore, document.baseURI))).changeLocale(language);
  document.documentElement.lang = language === "zh" ? "zh-CN" : "en";
  return counters.map((count, index) => count + (document.getElementById(`tab-${tabs[index]}`)?.offsetParent ? 1 : 0));
};

lab.chart = (element, props, watch, pick) => {
  const node = document.createElement("div");
  node.className = "chart";
  element.after(node); // outside the template, which Gradio rewrites on every change
  let drawn = "";
  const drawLatest = async () => {
    node.hidden = !props.value;
    if (!props.value || !node.clientWidth) return;
    await lab.loadPlotly();
    while (node.matches(":active") || document.querySelector(".dragcover")) {
      await new Promise(requestAnimationFrame); // redrawing under a drag would undo it
    }
    const wanted = [node.clientWidth, document.body.className, props.value].join();
    if (wanted === drawn || !props.value || !node.clientWidth) return;
    await lab.draw(node, props.value);
    if (!drawn) {
      node.on("plotly_click", ({ points }) => node.layout.meta.pick && pick(points[0][node.layout.meta.pick]));
      if (node.layout.meta.pick === "customdata") lab.pickBarsByKey(node, pick);
    }
    drawn = wanted;
  };
  // One at a time: two overlapping calls to Plotly on one node can loop for ever.
  let drawing = Promise.resolve();
  const draw = () => (drawing = drawing.then(drawLatest).catch(console.error));
  new ResizeObserver(() => requestAnimationFrame(draw)).observe(node);
  new MutationObserver(draw).observe(document.body, { attributeFilter: ["class"] });
  watch("value", draw);
};

// Loaded when the first chart needs it, so that its 5 MB do not hold up the page.
lab.loadPlotly = () =>
  (lab.plotly ??= new Promise((onload) => {
    document.head.append(Object.assign(document.createElement("script"), { src: lab.plotlyUrl, onload }));
  }));

// On a small screen, what a button brings about may be out of sight.
lab.reveal = (id) => {
  const element = document.getElementById(id);
  if (element.getBoundingClientRect().top > innerHeight / 2) element.scrollIntoView({ behavior: "smooth" });
};

lab.save = (href, download) => Object.assign(document.createElement("a"), { href, download }).click();
