// Every chart is drawn through this. Plotly's own toolbar can upload a chart, so a page shows only these buttons.
const FLAT_BUTTONS = ["zoom2d", "pan2d", "zoomIn2d", "zoomOut2d", "resetScale2d", "toImage"];
const SPATIAL_BUTTONS = ["zoom3d", "pan3d", "orbitRotation", "resetCameraLastSave3d", "toImage"];

function plot(root, traces, layout, config = {}) {
  const isSpatial = traces.some((trace) => ["scatter3d", "mesh3d", "surface"].includes(trace.type));
  return Plotly.newPlot(root, traces, layout, {
    responsive: true,
    ...config,
    modeBarButtons: [isSpatial ? SPATIAL_BUTTONS : FLAT_BUTTONS],
    displaylogo: false,
    showSendToCloud: false,
    plotlyServerURL: "",
  });
}
