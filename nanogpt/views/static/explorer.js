// The saved explorer: every figure is in the file already, and this only switches between them.
const part = (id) => document.getElementById(id);
const { heads, readings, chosen } = JSON.parse(part("data").textContent);
const state = { head: chosen, query: readings.length - 1 };

async function show(change) {
  const head = heads[Object.assign(state, change).head];
  part("name").textContent = head.name;
  for (const button of part("grid").querySelectorAll("button")) {
    button.setAttribute("aria-pressed", button.dataset.pick === state.head);
  }
  part("reading").innerHTML = readings[state.query];
  const weights = head.heatmap.data[0].z[state.query];
  part("reading").querySelectorAll(".lit button").forEach((token, key) => {
    token.style.setProperty("--weight", weights[key] ?? 0);
    token.classList.toggle("strong", weights[key] > 0.5);
    token.title = `${(100 * weights[key]).toFixed(1)}%`;
  });
  await Promise.all([lab.draw(part("heatmap"), JSON.stringify(head.heatmap)), lab.draw(part("steps"), JSON.stringify(head.steps))]);
}

lab.panel(part("grid"), (head) => show({ head }));
lab.panel(part("reading"), (query) => show({ query }));
show({}).then(() => lab.listenForPicks(part("heatmap"), ({ value }) => show({ query: value })));
// In a notebook's cell, the frame is as tall as what it holds.
if (frameElement) new ResizeObserver(() => (frameElement.style.height = `${document.body.scrollHeight + 50}px`)).observe(document.body);
