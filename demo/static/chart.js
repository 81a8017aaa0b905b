// Draws the figures that Python builds. Used by the page, and by the saved explorer.
window.lab ??= {};

lab.draw = (node, json) => {
  const isDark = document.body.classList.contains("dark");
  const twins = isDark ? JSON.parse(json).layout.meta.dark : null;
  const figure = JSON.parse(json, twins && ((_, value) => (typeof value === "string" && Object.hasOwn(twins, value) ? twins[value] : value)));
  const { layout } = figure;
  layout.width = node.clientWidth;
  if (layout.meta.square && layout.width < 200 * layout.meta.square + 260) {
    // On a narrow screen, square pictures stack and shrink.
    const count = layout.meta.square;
    const side = Math.min(layout.width, layout.height);
    for (const [name, axis] of Object.entries(layout)) {
      if (/^[xy]axis/.test(name)) axis.tickfont.size = Math.min(axis.tickfont.size, (side - (count > 1 ? 60 : 110)) / axis.tickvals.length);
    }
    if (layout.grid) Object.assign(layout.grid, { rows: count, columns: 1 });
    layout.height = side * count;
  } else if (!layout.meta.square && layout.xaxis?.tickvals) {
    const { tickfont, tickvals } = layout.xaxis;
    tickfont.size = Math.min(tickfont.size, (layout.width - 60) / tickvals.length);
  }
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
  return Plotly.react(node, figure.data, layout, {
    displaylogo: false,
    showSendToCloud: false,
    showTips: false,
    modeBarButtons: [[saveAs("png"), saveAs("svg")]],
  });
};

lab.panel = (element, pick) =>
  element.addEventListener("click", (event) => {
    const target = event.target.closest("[data-pick]");
    if (target) pick(target.dataset.pick);
  });
