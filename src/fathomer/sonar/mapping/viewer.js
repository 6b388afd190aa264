// A mosaic that zooms, with the sonar's track over it.
const [left, top] = data.corner;
const [width, height] = data.extent;
const track = {
  x: data.track.x,
  y: data.track.y,
  text: data.track.frame.map((frame) => `frame ${frame}`),
  mode: "lines+markers",
  marker: { size: 5, color: "#ffb000" },
};
const bounds = { x: [left, left + width], y: [top - height, top], mode: "markers", opacity: 0, hoverinfo: "skip" };
const image = { source: data.image, xref: "x", yref: "y", x: left, y: top, sizex: width, sizey: height };
Plotly.newPlot(
  root,
  [track, bounds],
  {
    height: 720,
    margin: { t: 20 },
    showlegend: false,
    dragmode: "pan",
    plot_bgcolor: "black",
    xaxis: { title: { text: data.unit }, showgrid: false, zeroline: false },
    yaxis: { scaleanchor: "x", showgrid: false, zeroline: false },
    images: [{ ...image, sizing: "stretch", layer: "below" }],
  },
  { scrollZoom: true, responsive: true, displaylogo: false },
);
