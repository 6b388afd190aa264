// The segments of a mosaic. The chosen one zooms under its track, and a click lists the frames that saw that point.
const TRACK_COLOUR = "#ffb000";
const START_COLOUR = "#3dff8b";
const FAN_COLOUR = "#4cc9ff";
const MOST_ARROWS = 40;
const CLICK_SLACK_PX = 4; // a press that moves further is a drag

function add(parent, tag, properties = {}, style = "") {
  const element = Object.assign(document.createElement(tag), properties);
  element.style.cssText = style;
  return parent.appendChild(element);
}

const gallery = add(root, "div", { className: "segments" }, "display: flex; flex-wrap: wrap; gap: 8px");
const map = add(root, "div");
const caption = add(root, "p", { className: "seen" });
const seenBy = add(root, "div", { className: "frames" }, "max-height: 12em; overflow: auto; overflow-wrap: anywhere");
let segment;

function outlineOf(frame) {
  const { x, y } = frame.outline;
  return { x: [...x, x[0]], y: [...y, y[0]] };
}

// A point is inside a polygon if a ray from it crosses an odd number of edges.
function sees(frame, x, y) {
  const corners = outlineOf(frame);
  let inside = false;
  for (let end = 1; end < corners.x.length; end++) {
    const [x0, y0, x1, y1] = [corners.x[end - 1], corners.y[end - 1], corners.x[end], corners.y[end]];
    const spansRay = y0 > y !== y1 > y;
    if (spansRay && x < x0 + ((y - y0) / (y1 - y0)) * (x1 - x0)) inside = !inside;
  }
  return inside;
}

function traces() {
  const { frames, left, top, width, height } = segment;
  const column = (some, key) => some.map((frame) => frame[key]);
  const stride = Math.ceil(frames.length / MOST_ARROWS);
  const arrows = frames.filter((_, position) => position % stride === 0);
  return [
    {
      name: "track",
      x: column(frames, "x"),
      y: column(frames, "y"),
      text: frames.map((frame) => `frame ${frame.index}, heading ${frame.heading}°`),
      hoverinfo: "text",
      mode: "lines+markers",
      line: { width: 1, color: TRACK_COLOUR },
      marker: { size: 3 },
    },
    {
      name: "heading",
      x: column(arrows, "x"),
      y: column(arrows, "y"),
      hoverinfo: "skip",
      mode: "markers",
      marker: { symbol: "arrow", size: 11, color: TRACK_COLOUR, angle: column(arrows, "heading") },
    },
    {
      name: "start",
      x: [frames[0].x],
      y: [frames[0].y],
      hoverinfo: "skip",
      mode: "markers",
      marker: { symbol: "circle-open", size: 16, color: START_COLOUR, line: { width: 3 } },
    },
    { name: "fan", ...outlineOf(frames[0]), hoverinfo: "skip", mode: "lines", line: { width: 1, color: FAN_COLOUR } },
    {
      name: "point",
      x: [],
      y: [],
      hoverinfo: "skip",
      mode: "markers",
      showlegend: false,
      marker: { symbol: "cross-thin-open", size: 14, color: FAN_COLOUR },
    },
    // Plotly fits its view to traces and not to pictures, so this one marks the picture's corners.
    { x: [left, left + width], y: [top - height, top], hoverinfo: "skip", mode: "markers", opacity: 0, showlegend: false },
  ];
}

function update(name, { x, y }) {
  Plotly.restyle(map, { x: [x], y: [y] }, [map.data.findIndex((trace) => trace.name === name)]);
}

function show(chosen) {
  segment = chosen;
  const axis = (title) => ({ title: { text: title }, showgrid: false, zeroline: false, automargin: true, tickformat: "~f" });
  const place = { xref: "x", yref: "y", x: segment.left, y: segment.top, sizex: segment.width, sizey: segment.height };
  const layout = {
    height: Math.min(760, root.clientWidth + 80),
    margin: { t: 30, r: 5, l: 5, b: 5 },
    legend: { orientation: "h", x: 0, y: 0, yanchor: "bottom", font: { color: "white" }, bgcolor: "rgba(0,0,0,0.5)" },
    dragmode: "pan",
    plot_bgcolor: "black",
    xaxis: axis(segment.axes[0]),
    yaxis: { ...axis(segment.axes[1]), scaleanchor: "x" },
    images: [{ source: segment.image, ...place, sizing: "stretch", layer: "below" }],
  };
  plot(map, traces(), layout, { scrollZoom: true });
  caption.textContent = `This is ${segment.file}. Scroll to zoom. Click a point to list the frames that saw it.`;
  seenBy.replaceChildren();
}

function listFrames(x, y) {
  const frames = segment.frames.filter((frame) => sees(frame, x, y));
  const hint = frames.length ? " Choose one to outline its fan." : "";
  const count = `${frames.length} of ${segment.frames.length} frames`;
  caption.textContent = `${count} saw the point (${x.toFixed(2)}, ${y.toFixed(2)}).${hint}`;
  seenBy.replaceChildren();
  for (const frame of frames) {
    const onclick = () => update("fan", outlineOf(frame));
    add(seenBy, "button", { textContent: `${frame.index}: ${frame.name}`, onclick }, "margin: 2px");
  }
  update("point", { x: [x], y: [y] });
}

// Plotly reports clicks only on a trace's points, and covers the page during a press, so clicks are found here.
map.addEventListener("pointerdown", (press) => {
  const area = map.querySelector(".nsewdrag");
  if (press.target !== area) return;
  const released = (release) => {
    if (Math.hypot(release.clientX - press.clientX, release.clientY - press.clientY) > CLICK_SLACK_PX) return;
    const box = area.getBoundingClientRect();
    const along = ([start, end], share) => start + share * (end - start);
    listFrames(
      along(map.layout.xaxis.range, (press.clientX - box.left) / box.width),
      along(map.layout.yaxis.range, (box.bottom - press.clientY) / box.height),
    );
  };
  document.addEventListener("pointerup", released, { once: true });
});

if (data.segments.length > 1) {
  gallery.style.cssText += "max-height: 25em; overflow: auto";
  for (const one of data.segments) {
    const button = add(gallery, "button", { onclick: () => show(one) });
    const thumbnail = "display: block; width: 130px; height: 90px; object-fit: contain; background: black";
    add(button, "img", { src: one.image, alt: "" }, thumbnail);
    const plural = one.frames.length > 1 ? "s" : "";
    add(button, "span", { textContent: `segment ${one.number}: ${one.frames.length} frame${plural}` });
  }
}
show(data.segments[0]);
