// Parallel coordinates in plain SVG: plotly's own need WebGL, which remote browsers may lack.

const FRAME = { top: 48, bottom: 364, unused: 402, left: 84, right: 64, gap: 88 };

function drawParallel(element) {
  const stage = data.stages[stageIndex()];
  const axes = [...data.axes, stage.axis];
  const sides = FRAME.left + FRAME.right;
  const gap = Math.max(FRAME.gap, (element.parentElement.clientWidth - sides) / data.axes.length);
  const x = (index) => FRAME.left + index * gap;
  const y = (at) => (at === null ? FRAME.unused : FRAME.bottom - at * (FRAME.bottom - FRAME.top));
  element.replaceChildren();
  const isUnused = (axis) => stage.trials.some((trial) => axis.places[trial] === null);
  const height = 12 + (axes.some(isUnused) ? FRAME.unused : FRAME.bottom);
  const width = Math.floor(sides + gap * data.axes.length);
  const svg = svgElement(element, "svg", { width, height });

  const worstFirst = stage.trials;
  const marked = new Map(highlighted().map(({ trial, color }) => [trial, color]));
  const lines = worstFirst.map((trial, rank) => {
    const strength = ((rank + 1) / worstFirst.length) ** 2;
    const line = svgElement(svg, "polyline", {
      points: axes.map((axis, i) => `${x(i).toFixed(1)},${y(place(axis, trial)).toFixed(1)}`),
      stroke: marked.get(trial) ?? `color-mix(in srgb, ${colour("best")} ${100 * strength}%, ${colour("worst")})`,
      "stroke-width": marked.has(trial) ? 3.5 : 1.4,
      "stroke-opacity": marked.has(trial) ? 1 : opacityFor(worstFirst.length) + 0.15,
    });
    line.onpointermove = (event) => showTrial(trial, event);
    line.onpointerleave = hideTrial;
    line.onclick = () => goToTrial(trial);
    return { trial, line };
  });
  for (const { trial, line } of lines) if (marked.has(trial)) svg.append(line);

  function filter() {
    const brushed = axes.filter((axis) => view.brushes[axis.name]);
    const passes = (trial) =>
      brushed.every((axis) => {
        const [at, [low, high]] = [axis.places[trial] ?? NaN, view.brushes[axis.name]];
        return low <= at && at <= high;
      });
    for (const { trial, line } of lines) line.classList.toggle("filtered", !passes(trial));
    filterTable(passes);
  }

  axes.forEach((axis, index) => {
    const group = svgElement(svg, "g", { transform: `translate(${x(index)})` });
    const title = { class: "name", y: gap < 170 && index % 2 ? 32 : gap < 170 ? 14 : 28 };
    svgElement(group, "text", title, clipped(axis.name, index && index < axes.length - 1 ? 26 : 20));
    svgElement(group, "line", { y1: FRAME.top, y2: FRAME.bottom });
    for (const [at, text] of [...axis.ticks, ...(isUnused(axis) ? [[null, "unused"]] : [])]) {
      svgElement(group, "line", { x1: -4, y1: y(at), y2: y(at) });
      svgElement(group, "text", { x: -7, y: y(at) + 4 }, clipped(text, index ? 16 : 10));
    }
    addBrush(group, axis.name, y, filter);
  });
  filter();
}

function addBrush(group, name, y, changed) {
  const length = FRAME.bottom - FRAME.top;
  const brush = svgElement(group, "rect", { class: "brush", x: -7, width: 14, rx: 3 });
  const grip = { class: "grip", x: -14, width: 28, y: FRAME.top - 8, height: length + 16 };
  const handle = svgElement(group, "rect", grip);
  const show = () => {
    const [low, high] = view.brushes[name] ?? [0, 0];
    brush.setAttribute("y", y(high));
    brush.setAttribute("height", (high - low) * length);
  };
  const at = (event) => {
    const down = event.clientY - group.ownerSVGElement.getBoundingClientRect().top;
    return Math.min(1, Math.max(0, (FRAME.bottom - down) / length));
  };
  handle.onpointerdown = (pressed) => {
    const start = at(pressed);
    const move = (event) => {
      if (Math.abs(at(event) - start) < 0.01) delete view.brushes[name];
      else view.brushes[name] = [start, at(event)].sort((a, b) => a - b);
      show();
      changed();
    };
    handle.setPointerCapture(pressed.pointerId);
    handle.onpointermove = move;
    handle.onpointerup = handle.onpointercancel = () => (handle.onpointermove = null);
    move(pressed);
  };
  show();
}
