// A ruler on the picture, and the point cloud. The distance follows Prediction.distance.
const unpack = (text, Kind) => new Kind(Uint8Array.from(atob(text), (c) => c.charCodeAt(0)).buffer);
const [rays, depth, deviation] = [data.rays, data.depth, data.deviation].map((text) => unpack(text, Float32Array));
const colours = unpack(data.colours, Uint8Array);
const shown = Array.from(unpack(data.shown, Uint32Array));
const ray = (cell) => [rays[2 * cell], rays[2 * cell + 1], 1];
const point = (cell) => ray(cell).map((value) => value * depth[cell]);

const [canvas, readout, cloud] = ["canvas", "p", "div"].map((tag) => root.appendChild(document.createElement(tag)));
[canvas.width, canvas.height] = data.size;
canvas.style.cssText = "max-width: 100%; max-height: 80vh; cursor: crosshair";
readout.className = "distance";
readout.style.fontWeight = "bold";
readout.textContent = "Click a first point.";
const pen = canvas.getContext("2d");
const picture = new Image();
let clicks = [];

function draw() {
  pen.drawImage(picture, 0, 0, canvas.width, canvas.height);
  pen.strokeStyle = "#3dffb5";
  pen.lineWidth = Math.max(2, canvas.width / 400);
  pen.beginPath();
  clicks.forEach(({ x, y }) => pen.lineTo(x, y));
  clicks.forEach(({ x, y }) => pen.rect(x - pen.lineWidth, y - pen.lineWidth, 2 * pen.lineWidth, 2 * pen.lineWidth));
  pen.stroke();
}

function measure([a, b]) {
  const span = point(a).map((value, axis) => value - point(b)[axis]);
  const length = Math.hypot(...span);
  const [first, second] = [a, b].map(
    (cell) => (deviation[cell] * ray(cell).reduce((sum, value, axis) => sum + value * span[axis], 0)) / (length || 1),
  );
  const error = Math.max(Math.hypot(first, second), Math.abs(first - second));
  return `${length.toFixed(1)} mm \u00b1 ${error.toFixed(1)} mm (one standard deviation)`;
}

canvas.addEventListener("click", (event) => {
  const x = (event.offsetX * canvas.width) / canvas.clientWidth;
  const y = (event.offsetY * canvas.height) / canvas.clientHeight;
  const [column, row] = [x, y].map((value, axis) => Math.min(Math.floor(value / data.step), data.grid[axis] - 1));
  const cell = row * data.grid[0] + column;
  if (Number.isNaN(depth[cell])) {
    readout.textContent = "There is no depth at that point.";
    return;
  }
  clicks = [...(clicks.length === 1 ? clicks : []), { x, y, cell }];
  readout.textContent = clicks.length === 1 ? "Click a second point." : measure(clicks.map((click) => click.cell));
  draw();
});
picture.onload = draw;
picture.src = data.image;

const points = shown.map(point);
const [x, y, z] = [0, 1, 2].map((axis) => points.map((values) => values[axis]));
const color = shown.map((cell) => `rgb(${colours.slice(3 * cell, 3 * cell + 3).join()})`);
const axis = (text) => ({ title: { text } });
Plotly.newPlot(
  cloud,
  [{ type: "scatter3d", mode: "markers", x, y, z, marker: { size: 2.5, color } }],
  {
    height: 620,
    margin: { l: 0, r: 0, t: 0, b: 0 },
    scene: {
      aspectmode: "data",
      xaxis: axis("x, mm"),
      yaxis: axis("y, mm"),
      zaxis: axis("depth, mm"),
      camera: { eye: { x: 0.9, y: -0.5, z: -1.7 }, up: { x: 0, y: -1, z: 0 } },
    },
  },
  { responsive: true, displaylogo: false },
);
