// The sonar's track by its navigation, and the targets. The likely ones are numbered.
function markers(name, targets, style) {
  return {
    name,
    x: targets.map((target) => target.x),
    y: targets.map((target) => target.y),
    text: targets.map((target) => String(target.number)),
    hovertext: targets.map((target) => `target ${target.number}, probability ${target.probability.toFixed(2)}`),
    hoverinfo: "text+x+y",
    textposition: "top center",
    ...style,
  };
}

const likely = data.targets.filter((target) => target.probability >= 0.5);
const unlikely = data.targets.filter((target) => target.probability < 0.5);
const axis = (title) => ({ title: { text: title }, zeroline: false, automargin: true, tickformat: "~f" });
const traces = [
  { name: "track", ...data.track, mode: "lines+markers", line: { width: 1, color: "#0b7a8c" }, marker: { size: 3 } },
  markers("unlikely", unlikely, { mode: "markers", marker: { size: 6, color: "#9aa5b1" } }),
  markers("likely", likely, { mode: "markers+text", marker: { size: 12, color: "#c62828" } }),
];
const layout = {
  height: Math.min(600, root.clientWidth + 80),
  margin: { t: 30, r: 5, l: 5, b: 5 },
  legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
  dragmode: "pan",
  xaxis: axis("east, m"),
  yaxis: { ...axis("north, m"), scaleanchor: "x" },
};
plot(root, traces, layout, { scrollZoom: true });
