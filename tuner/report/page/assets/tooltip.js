// A card with a trial's row of the table, for whichever chart the pointer is on.

const [tooltip] = all(".tooltip");
let hovered = null;

async function showTrial(trial, event) {
  hovered = trial;
  const facts = await factsOf(trial);
  if (hovered !== trial) return;
  tooltip.replaceChildren();
  for (const [name, text] of facts.filter(([, text]) => text !== "-")) {
    tooltip.appendChild(document.createElement("dt")).textContent = name;
    tooltip.appendChild(document.createElement("dd")).textContent = text;
  }
  tooltip.hidden = false;
  const { width, height } = tooltip.getBoundingClientRect();
  const fits = event.clientX + width + 32 < innerWidth;
  tooltip.style.left = `${Math.max(0, event.clientX + (fits ? 16 : -16 - width))}px`;
  tooltip.style.top = `${Math.max(0, Math.min(event.clientY + 16, innerHeight - height - 8))}px`;
}

function hideTrial() {
  hovered = null;
  tooltip.hidden = true;
}

function followPointer(element) {
  const onTrial = (act) => (given) => {
    const [point] = given.points;
    if (Number.isInteger(point.customdata)) act(point.customdata, given.event, point);
  };
  element.on("plotly_hover", onTrial(showTrial));
  element.on("plotly_unhover", hideTrial);
  element.on("plotly_click", onTrial(goToTrial));
  if (element.dataset.chart !== "curves") return;
  // The hovered curve is drawn over the chart, because restyling a trace redraws all curves.
  const line = svgElement(svgElement(element, "svg", { class: "traced" }), "polyline", {});
  const trace = (trial, _, { xaxis, yaxis }) => {
    const [steps, scores] = data.curves[trial];
    const at = (axis, value) => axis._offset + axis.l2p(value);
    line.setAttribute("points", steps.map((x, i) => `${at(xaxis, x)},${at(yaxis, scores[i])}`));
  };
  element.on("plotly_hover", onTrial(trace));
  element.on("plotly_unhover", () => line.removeAttribute("points"));
}
