// A ruler on the picture. Its geometry follows measuring.py, which explains it, and the tests compare the two.

const unpack = (text) => new Float32Array(Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0)).buffer);
const [rays, depths, uncertainties] = [data.rays, data.depth, data.uncertainty].map(unpack);
const [width, height] = data.size;

const sum = (values) => values.reduce((total, value) => total + value, 0);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const minus = (a, b) => a.map((value, axis) => value - b[axis]);
const mix = (a, b, share) => a.map((value, axis) => value + (b[axis] - value) * share);
const cross = (a, b) => [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];
const neighbours = (items) => items.slice(1).map((item, position) => [items[position], item]);

// The surface.

function rayAt([x, y]) {
  const [column, row] = [x, y].map((value) => Math.max(Math.floor(value / data.rayStep), 0));
  const stored = (across, down) => {
    const position = 2 * ((row + down) * data.rayColumns + column + across);
    return [rays[position], rays[position + 1], 1];
  };
  const alongRow = (down) => mix(stored(0, down), stored(1, down), x / data.rayStep - column);
  return mix(alongRow(0), alongRow(1), y / data.rayStep - row);
}

function cornerAt(pixel) {
  const [column, row] = pixel.map((value, axis) => clamp(Math.floor((value + 0.5) / data.step), 0, data.grid[axis] - 1));
  const cell = row * data.grid[0] + column;
  return { pixel, ray: rayAt(pixel), depth: depths[cell], uncertainty: uncertainties[cell] };
}

// Cutting a figure into pieces.

// Evenly spaced shares from 0 to 1, which cut a length into pieces.
function shares(length, piece) {
  const count = Math.ceil(length / piece);
  return Array.from({ length: count + 1 }, (_, position) => position / (count || 1));
}

function segments(path, piece) {
  return neighbours(path).flatMap(([start, end]) => {
    const length = Math.hypot(...minus(end, start));
    return neighbours(shares(length, piece).map((share) => mix(start, end, share)));
  });
}

function trapezoids(polygon, piece) {
  const edges = neighbours([...polygon, polygon[0]]);
  const rows = [...new Set(polygon.map(([, y]) => y))].sort((a, b) => a - b);
  const found = [];
  for (const [upper, lower] of neighbours(rows)) {
    const crossing = edges.filter(([a, b]) => Math.min(a[1], b[1]) <= upper && Math.max(a[1], b[1]) >= lower);
    const cuts = shares(lower - upper, piece).map((share) => upper + share * (lower - upper));
    for (const strip of neighbours(cuts)) {
      const sides = crossing.map(([a, b]) => strip.map((y) => mix(a, b, (y - a[1]) / (b[1] - a[1]))));
      sides.sort((a, b) => a[0][0] + a[1][0] - b[0][0] - b[1][0]);
      for (let left = 0; left < sides.length; left += 2) found.push([sides[left], sides[left + 1]]);
    }
  }
  return found;
}

function quadrilaterals(polygon, piece) {
  return trapezoids(polygon, piece).flatMap(([left, right]) => {
    const widest = Math.max(right[0][0] - left[0][0], right[1][0] - left[1][0]);
    const cuts = shares(widest, piece).map((share) => [mix(left[0], right[0], share), mix(left[1], right[1], share)]);
    return neighbours(cuts).map(([before, after]) => [before[0], after[0], after[1], before[1]]);
  });
}

// Measuring the pieces.

function sizeOf(corners, depthOf = (corner) => corner.depth) {
  const points = corners.map((corner) => corner.ray.map((value) => value * depthOf(corner)));
  if (points.length === 2) return Math.hypot(...minus(points[1], points[0]));
  return Math.hypot(...cross(minus(points[2], points[0]), minus(points[3], points[1]))) / 2;
}

function tiltAlong(pieces, axis) {
  const positions = pieces.flat().map((corner) => corner.pixel[axis]);
  const [low, high] = [Math.min, Math.max].map((extreme) => positions.reduce((a, b) => extreme(a, b)));
  return (corner) => data.tiltShare * ((2 * (corner.pixel[axis] - low)) / Math.max(high - low, 1e-9) - 1);
}

function measure(pieces) {
  const total = (depthOf) => sum(pieces.map((corners) => sizeOf(corners, depthOf)));
  const value = total();
  function change(pattern) {
    const moved = [1, -1].map((sign) => total((corner) => corner.depth + sign * pattern(corner) * corner.uncertainty));
    return Math.hypot(moved[0] - value, moved[1] - value) / Math.SQRT2;
  }
  const shift = change(() => 1);
  const tilt = Math.max(change(tiltAlong(pieces, 0)), change(tiltAlong(pieces, 1)));
  return { value, uncertainty: Math.max(shift, Math.hypot(shift, tilt) / Math.SQRT2) };
}

function bridgesEdge(corners) {
  const meanDepth = sum(corners.map((corner) => corner.depth)) / corners.length;
  return sizeOf(corners) > data.edgeSlope * sizeOf(corners, () => meanDepth);
}

function follow(cut, pixels) {
  const piecesOf = (piece) => cut(pixels, piece).map((corners) => corners.map(cornerAt));
  const pieces = piecesOf(data.piece);
  if (pieces.length === 0) return { value: 0, uncertainty: 0 };
  const { value, uncertainty } = measure(pieces);
  const fromRelief = value - measure(piecesOf(data.coarseFactor * data.piece)).value || 0;
  const fromEdges = sum(pieces.filter(bridgesEdge).map((corners) => sizeOf(corners)));
  return { value, uncertainty: Math.hypot(uncertainty, fromRelief, fromEdges) };
}

const TOOLS = {
  Distance: { fewest: 2, most: 2, unit: "mm", measure: (pixels) => measure([pixels.map(cornerAt)]) },
  "Along the surface": { fewest: 2, unit: "mm", measure: (pixels) => follow(segments, pixels) },
  Area: { fewest: 3, unit: "mm\u00b2", isClosed: true, measure: (pixels) => follow(quadrilaterals, pixels) },
};

// The controls.

const MOST_ZOOM = 16;
const ZOOM_FACTOR = 2;
const BUTTON = "font: inherit; padding: .3rem .7rem";
root.innerHTML = `
  <div style="display: flex; flex-wrap: wrap; gap: .4rem .9rem; align-items: center">
    ${Object.keys(TOOLS).map((name) => `<label><input type="radio" name="tool" value="${name}"> ${name}</label>`).join("")}
    ${["Undo", "Clear", "Zoom in", "Zoom out"].map((name) => `<button style="${BUTTON}">${name}</button>`).join("")}
  </div>
  <p class="distance" aria-live="polite" style="font-weight: bold; min-height: 1.5em"></p>
  <div class="viewport" style="overflow: auto; max-width: 100%">
    <div class="sheet" style="position: relative">
      <canvas width="${width}" height="${height}" style="display: block; width: 100%; cursor: crosshair"></canvas>
      <svg viewBox="-0.5 -0.5 ${width} ${height}" style="position: absolute; inset: 0; pointer-events: none"
           fill="none" stroke="#3dffb5" stroke-linecap="round" stroke-linejoin="round">
        <path class="line" stroke-width="2" vector-effect="non-scaling-stroke"/>
        <path class="ends" stroke-width="8" vector-effect="non-scaling-stroke"/>
      </svg>
    </div>
  </div>`;
const [readout, viewport, sheet, canvas, line, ends] = [".distance", ".viewport", ".sheet", "canvas", ".line", ".ends"].map(
  (selector) => root.querySelector(selector),
);
const [undo, clear, zoomIn, zoomOut] = root.querySelectorAll("button");
let tool = TOOLS.Distance;
let clicked = [];
let zoom = 1;

function describe() {
  if (clicked.length === 0) return "Click a first point. To zoom, hold Ctrl and scroll.";
  if (clicked.length < tool.fewest) return "Click another point.";
  const { value, uncertainty } = tool.measure(clicked);
  if (Number.isNaN(value)) return "This crosses a place without depth.";
  return `${value.toFixed(1)} ${tool.unit} \u00b1 ${uncertainty.toFixed(1)} ${tool.unit} (one standard deviation)`;
}

function show(pixels, note = "") {
  clicked = pixels;
  line.setAttribute("d", pixels.length ? `M${pixels.join("L")}${tool.isClosed ? "Z" : ""}` : "");
  ends.setAttribute("d", pixels.map((pixel) => `M${pixel}h0`).join(""));
  readout.textContent = note + describe();
}

// Zoom, keeping the point under this position of the viewport where it is.
function zoomBy(factor, x = viewport.clientWidth / 2, y = viewport.clientHeight / 2) {
  const before = zoom;
  zoom = clamp(zoom * factor, 1, MOST_ZOOM);
  const left = ((viewport.scrollLeft + x) * zoom) / before - x;
  const top = ((viewport.scrollTop + y) * zoom) / before - y;
  sheet.style.width = `${100 * zoom}%`;
  viewport.scrollTo(left, top);
}

canvas.addEventListener("click", (event) => {
  const box = canvas.getBoundingClientRect();
  const x = clamp(Math.floor(((event.clientX - box.left) * width) / box.width), 0, width - 1);
  const y = clamp(Math.floor(((event.clientY - box.top) * height) / box.height), 0, height - 1);
  const earlier = clicked.length === tool.most ? [] : clicked;
  if (Number.isNaN(cornerAt([x, y]).depth)) show(earlier, "There is no depth at that point. ");
  else show([...earlier, [x, y]]);
});
viewport.addEventListener("wheel", (event) => {
  if (!event.ctrlKey) return; // a touchpad's pinch arrives as a wheel with Ctrl
  event.preventDefault();
  const box = viewport.getBoundingClientRect();
  zoomBy(Math.exp(-event.deltaY / 300), event.clientX - box.left, event.clientY - box.top);
});
root.addEventListener("change", (event) => {
  tool = TOOLS[event.target.value];
  show(clicked.length > tool.most ? [] : clicked);
});
undo.onclick = () => show(clicked.slice(0, -1));
clear.onclick = () => show([]);
zoomIn.onclick = () => zoomBy(ZOOM_FACTOR);
zoomOut.onclick = () => zoomBy(1 / ZOOM_FACTOR);

viewport.style.width = `min(${width}px, ${(75 * width) / height}vh)`;
viewport.style.aspectRatio = `${width} / ${height}`;
root.querySelector("input").checked = true;
const picture = new Image();
picture.onload = () => canvas.getContext("2d").drawImage(picture, 0, 0, width, height);
picture.src = data.image;
show([]);
