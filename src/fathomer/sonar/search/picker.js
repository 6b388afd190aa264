// Dragging over a frame gives the arguments that make `fathomer sonar find` search for what is in the box.
const SMALLEST_BOX_PX = 8;

root.innerHTML = `
  <p><label>Frame <select></select></label> Drag a box around an object.</p>
  <div class="frame" style="position: relative; width: fit-content; cursor: crosshair; touch-action: none">
    <img alt="a sonar frame" draggable="false" style="display: block; user-select: none">
    <div class="box" style="position: absolute; outline: 2px solid #3dff8b; pointer-events: none" hidden></div>
  </div>
  <pre class="arguments" hidden></pre>`;
const [menu, holder, image, outline, output] = ["select", ".frame", "img", ".box", "pre"].map((selector) =>
  root.querySelector(selector),
);
let frame;
let pressed = null;

function show(index) {
  frame = data.frames.find((one) => one.index === index);
  image.src = frame.image;
  menu.value = index;
  outline.hidden = output.hidden = true;
}

// Where a pointer is, in shares of the picture's width and height.
function shares(event) {
  const area = image.getBoundingClientRect();
  const within = (share) => Math.min(Math.max(share, 0), 1);
  return [within((event.clientX - area.left) / area.width), within((event.clientY - area.top) / area.height)];
}

// A frame that was turned upright is shown so, but --box counts in the pixels of the user's own image.
function givenPixel([across, down]) {
  const [x, y] = [across * (frame.size[0] - 1), down * (frame.size[1] - 1)];
  return frame.toGiven.map((row) => Math.round(row[0] * x + row[1] * y + row[2]));
}

function drawBox(from, to) {
  const percent = (share) => `${100 * share}%`;
  Object.assign(outline.style, {
    left: percent(Math.min(from[0], to[0])),
    top: percent(Math.min(from[1], to[1])),
    width: percent(Math.abs(to[0] - from[0])),
    height: percent(Math.abs(to[1] - from[1])),
  });
  const [[x0, y0], [x1, y1]] = [givenPixel(from), givenPixel(to)];
  const [width, height] = [Math.abs(x1 - x0), Math.abs(y1 - y0)];
  const box = [Math.min(x0, x1), Math.min(y0, y1), width, height].join(",");
  output.textContent =
    `fathomer sonar find ${frame.index} RECORDING --box ${box} --out FOLDER\n` +
    `or, as one more example of a query: --also ${frame.index}:${box}`;
  outline.hidden = false;
  output.hidden = Math.min(width, height) < SMALLEST_BOX_PX;
}

holder.addEventListener("pointerdown", (event) => {
  pressed = shares(event);
  holder.setPointerCapture(event.pointerId);
});
holder.addEventListener("pointermove", (event) => pressed && drawBox(pressed, shares(event)));
holder.addEventListener("lostpointercapture", () => (pressed = null));
menu.append(...data.frames.map((one) => new Option(one.index)));
menu.addEventListener("change", () => show(Number(menu.value)));
show(data.first);
