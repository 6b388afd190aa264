// The surface in 3D, seen at first from beside the camera.

// The rows of an array that the page holds as text.
function unpackRows(text, Kind, count) {
  const values = new Kind(Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0)).buffer);
  const length = values.length / count;
  return Array.from({ length: count }, (_, row) => values.slice(row * length, (row + 1) * length));
}

const [x, y, z] = unpackRows(data.points, Float32Array, 3);
const [i, j, k] = unpackRows(data.triangles, Uint16Array, 3);
const [colours] = unpackRows(data.colours, Uint8Array, 1);
const vertexcolor = Array.from(x, (_, vertex) => `rgb(${colours.subarray(3 * vertex, 3 * vertex + 3).join()})`);

const surface = {
  type: "mesh3d",
  ...{ x, y, z, i, j, k, vertexcolor },
  lighting: { ambient: 1, diffuse: 0.1, specular: 0, fresnel: 0 }, // the picture has its own light
  hovertemplate: "x %{x:.1f} mm<br>y %{y:.1f} mm<br>depth %{z:.1f} mm<extra></extra>",
};

// Neither white instruments nor black ones vanish against this.
const BACKGROUND = "#33424f";
const axis = (text) => ({ title: { text }, gridcolor: "#62727f", zeroline: false, showspikes: false, nticks: 5 });

// The longest side of the box is 1, and the eye stands far enough from it to show every title.
const extent = (values) => values.reduce((a, b) => Math.max(a, b), -1e9) - values.reduce((a, b) => Math.min(a, b), 1e9);
const sides = [x, y, z].map((values) => Math.max(extent(values), 1));
const [wide, high, deep] = sides.map((side) => side / Math.max(...sides));
const isNarrow = root.clientWidth < 600;
const distance = (isNarrow ? 1.5 : 1.1) * Math.hypot(wide, high, deep);

plot(root, [surface], {
  height: Math.min(640, root.clientWidth),
  margin: { l: 0, r: 0, t: 0, b: 0 },
  paper_bgcolor: BACKGROUND,
  font: { color: "#f2f5f7", size: isNarrow ? 10 : 12 },
  scene: {
    aspectmode: "manual",
    aspectratio: { x: wide, y: high, z: deep },
    xaxis: axis("x, mm"),
    yaxis: axis("y, mm"),
    zaxis: axis("depth, mm"),
    dragmode: "orbit", // the other mode would turn the depth axis upwards
    camera: { eye: { x: 0.5 * distance, y: -0.25 * distance, z: -distance }, up: { x: 0, y: -1, z: 0 } },
  },
});
