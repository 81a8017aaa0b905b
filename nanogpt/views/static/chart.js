// Draws the figures that Python builds. Used by the page, and by the saved explorer.
window.lab ??= {};

const [SMALLEST_LABEL, SMALLEST_CELL] = [9, 6.8]; // pixels, as in nanogpt/figures/heatmaps.py

// As many of an axis's tokens are labelled as can be read in this many pixels.
const fitLabels = (axis, length) => {
  if (!axis?.labelalias) return;
  const cell = length / Object.keys(axis.labelalias).length;
  axis.tickfont.size = Math.max(SMALLEST_LABEL, Math.min(axis.tickfont.size, cell));
  axis.dtick = Math.ceil(SMALLEST_CELL / cell);
};

// Square pictures shrink to fit, and on a narrow screen they stack.
const fitSquares = ({ data, layout }) => {
  const count = layout.meta.square;
  if (layout.width >= Math.max(460, 300 * count)) return;
  const columns = layout.width >= 185 * count ? count : 1;
  const rows = count / columns;
  const { l, r, t, b } = layout.margin;
  const side = Math.min(((layout.width - l - r) / columns) * (columns > 1 ? 0.92 : 1), layout.height);
  for (const axis of Object.values(layout)) fitLabels(axis, side);
  if (layout.grid) Object.assign(layout.grid, { rows, columns });
  if (columns > 1) for (const title of layout.annotations) title.font.size = Math.min(title.font.size, side / 15);
  if (rows > 1) data[0].showscale = false; // it would stand under the last picture, and not under its own
  layout.height = (side + t) * rows + b;
};

// And there are fewer bars, not smaller ones.
const fitBars = ({ data, layout }) => {
  const room = Math.floor((layout.width - 60) / layout.meta.bar_width);
  if (room >= Object.keys(layout.xaxis.labelalias).length) return;
  for (const trace of data) trace.y = trace.y.filter((_, place) => (trace.x?.[place] ?? place) < room);
};

// And a stack keeps all of its numbers, under smaller words.
const fitStack = ({ data, layout }) => {
  if (layout.width < 460 && data.every(({ meta }) => meta?.ems)) {
    layout.margin.r = 6; // the cells say their values, and need the room
    for (const trace of data) trace.showscale = false;
  }
  const length = layout.width - layout.margin.l - layout.margin.r;
  for (const [name, axis] of Object.entries(layout)) {
    if (!name.startsWith("xaxis") || !axis.labelalias) continue;
    const labels = Object.values(axis.labelalias);
    const ems = (label) => [...label.replace(/&.*?;/g, "&")].reduce((sum, letter) => sum + (letter < "\x80" ? 0.6 : 1), 0);
    fitLabels(axis, length / (axis.tickangle ? 1 : Math.max(1, ...labels.map(ems))));
    if (labels.length < 8) axis.dtick = 1;
  }
  for (const { meta, textfont, z } of data) {
    if (meta?.ems) textfont.size = Math.max(SMALLEST_LABEL - 1, Math.min(textfont.size, (length / z[0].length - 8) / meta.ems));
  }
  if (layout.width < 460) for (const title of layout.annotations) title.font.size = 12;
};

// And a crowd of tokens keeps the first half, in smaller letters.
const fitCrowd = ({ data, layout }) => {
  if (layout.width >= 460) return;
  if (data[0].x.length > 70) data[0].x.length >>= 1;
  for (const { textfont } of data) textfont.size = Math.max(12, 0.75 * textfont.size);
};

lab.draw = (node, json) => {
  const isDark = document.body.classList.contains("dark");
  const twins = isDark ? JSON.parse(json).layout.meta.dark : null;
  const figure = JSON.parse(json, twins && ((_, value) => (typeof value === "string" && Object.hasOwn(twins, value) ? twins[value] : value)));
  const { layout } = figure;
  layout.width = node.clientWidth;
  if (layout.meta.square) fitSquares(figure);
  if (layout.meta.bar_width) fitBars(figure);
  if (layout.meta.stack) fitStack(figure);
  if (layout.meta.crowd) fitCrowd(figure);
  if (matchMedia("(pointer: coarse)").matches) layout.dragmode = false; // a swipe scrolls the page
  // A live chart keeps the user's zoom for as long as it shows the same run.
  if (layout.meta.keep_zoom && layout.meta.keep_zoom === node.layout?.meta.keep_zoom) {
    for (const name of ["xaxis", "yaxis"]) {
      const { autorange, range } = node.layout[name];
      if (autorange === false) Object.assign(layout[name], { autorange, range });
    }
  }
  node.setAttribute("role", "figure");
  node.setAttribute("aria-label", layout.meta.description);
  const saveAs = (format) => ({
    name: format.toUpperCase(),
    icon: { svg: `<svg viewBox="0 0 24 24"><text y="16" font-size="11" font-weight="700">${format.toUpperCase()}</text></svg>` },
    click: () => Plotly.downloadImage(node, { format, filename: "nanogpt-lab", scale: format === "png" ? 2 : 1 }),
  });
  // Seeing a <base>, Plotly would refer to its patterns by the page's address, which changes with the view.
  const base = document.querySelector("base");
  base?.remove();
  const drawing = Plotly.react(node, figure.data, layout, {
    displaylogo: false,
    showSendToCloud: false,
    showTips: false,
    modeBarButtons: [[saveAs("png"), saveAs("svg")]],
  });
  if (base) document.head.prepend(base);
  return drawing;
};

// A pick carries the figure's `stamp`, by which the server knows a click on a picture that has since changed.
lab.listenForPicks = (node, pick) => {
  const picked = (value) => pick({ value, stamp: node.layout.meta.stamp });
  if (node.layout.meta.pick === "customdata") {
    node.on("plotly_click", ({ points }) => picked(points[0].customdata));
    if (node.data[0].type === "bar") lab.pickBarsByKey(node, picked);
  } else if (node.layout.meta.pick === "row") {
    // By where the click fell, since Plotly reports none on a masked cell or a label.
    const pickRow = ({ clientY }) => {
      const boxes = [...node.querySelectorAll(".nsewdrag")].map((area) => area.getBoundingClientRect());
      const box = boxes.find(({ top, bottom }) => top <= clientY && clientY <= bottom);
      const [bottom, top] = node.layout.yaxis.range;
      if (box) picked(Math.round(top + ((clientY - box.top) / box.height) * (bottom - top)));
    };
    node.addEventListener("click", pickRow);
  }
};

lab.panel = (element, pick) =>
  element.addEventListener("click", (event) => {
    const target = event.target.closest("[data-pick]");
    if (target && event.detail < 2) pick(target.dataset.pick); // a double click is one
  });
