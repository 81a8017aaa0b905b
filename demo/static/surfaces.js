// Where results appear: panels of markup and Plotly charts. And files, on their way in and out.
window.lab ??= {};

(() => {
  const latest = {}; // Gradio makes a tab's surfaces only when it is first opened
  const mounted = {};
  let drawing = Promise.resolve(); // one chart at a time: two overlapping calls to Plotly on one node can loop for ever
  const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

  lab.show = (id, value) => {
    const text = typeof value === "string" ? value : JSON.stringify(value);
    if (latest[id] === text) return;
    latest[id] = text;
    mounted[id]?.();
  };

  lab.mount = (id, element) => {
    const pick = (value) => {
      const { tab, calls } = lab.gradio.layout.parts[id] ?? {};
      if (calls) lab.act(tab, calls, value);
      else if (id === "lesson") lab.turnTo(value);
    };
    // A node of our own, beside the template: Gradio resets that whenever it sees fit.
    const node = document.createElement("div");
    element.after(node);
    mounted[id] = (element.closest(".chart-block") ? chart : panel)(node, () => latest[id] ?? "", pick);
    mounted[id]();
  };

  const panel = (node, markup, pick) => {
    node.className = "surface";
    lab.panel(node, pick);
    takeFiles(node, pick);
    return () => {
      // The keyboard's place and a table's scrolling outlast the new markup.
      const focused = node.contains(document.activeElement) ? document.activeElement.dataset.pick : undefined;
      const { scrollTop = 0, scrollLeft = 0 } = node.querySelector(".scroller") ?? {};
      node.innerHTML = markup();
      node.querySelector(".scroller")?.scrollTo(scrollLeft, scrollTop);
      if (focused) node.querySelector(`[data-pick="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
    };
  };

  const chart = (node, figure, pick) => {
    node.className = "chart";
    let drawn = "";
    const drawLatest = async () => {
      node.hidden = !figure();
      if (!figure() || !node.clientWidth) return;
      await loadPlotly();
      while (node.matches(":active") && matchMedia("(pointer: fine)").matches || document.querySelector(".dragcover")) {
        await new Promise(requestAnimationFrame); // redrawing under a drag would undo it
      }
      const wanted = [node.clientWidth, document.body.classList.contains("dark"), figure()].join();
      if (wanted === drawn || !figure() || !node.clientWidth) return;
      await lab.draw(node, figure());
      if (!drawn) lab.listenForPicks(node, pick);
      drawn = wanted;
    };
    const draw = () => (drawing = drawing.then(drawLatest).catch(console.error));
    new ResizeObserver(() => requestAnimationFrame(draw)).observe(node);
    new MutationObserver(draw).observe(document.body, { attributeFilter: ["class"] });
    return draw;
  };

  // Loaded when the first chart needs it, so that its 5 MB do not hold up the page.
  let plotly = null;
  const loadPlotly = () =>
    (plotly ??= new Promise((onload, reject) => {
      const onerror = () => reject((plotly = null));
      document.head.append(Object.assign(document.createElement("script"), { src: lab.plotlyUrl, onload, onerror }));
    }));

  let uploads = 0;
  lab.countUploads = (change) => document.body.classList.toggle("uploading", (uploads += change) > 0);

  // A drop zone is a file input that fills its label, so the browser handles clicks and drops alike.
  const takeFiles = (element, pick) =>
    element.addEventListener("change", async ({ target }) => {
      const files = [...(target.files ?? [])];
      if (!files.length) return;
      target.value = ""; // or the same file could not be chosen again
      const size = files.reduce((sum, file) => sum + file.size, 0);
      const largest = Math.max(...files.map((file) => file.size));
      const fits = largest <= target.dataset.each && size <= target.dataset.together;
      const paths = [];
      lab.countUploads(1);
      try {
        if (fits) for (const file of files) paths.push((await lab.gradio.upload(file)).path);
      } catch {
        paths.length = 0; // the server puts that into words
      }
      lab.countUploads(-1);
      pick({ size, largest, paths });
    });

  // On a small screen, what a button brings about may be out of sight, or behind the lesson.
  lab.reveal = async (id) => {
    const find = () => document.getElementById(id);
    for (let tries = 0; tries < 30 && !find()?.offsetHeight; tries++) await pause(100); // its tab is being made
    await pause(100);
    await drawing;
    const { top } = find()?.getBoundingClientRect() ?? {};
    const lesson = document.querySelector("aside.lesson")?.getBoundingClientRect();
    const room = lesson?.top || innerHeight;
    const isOneColumn = innerWidth <= 880 || lesson?.top;
    if (top < 0 || top > room / 3) find().scrollIntoView({ behavior: "smooth", block: isOneColumn ? "start" : "nearest" });
  };

  lab.save = ({ url, name }) => Object.assign(document.createElement("a"), { href: url, download: name }).click();
})();
