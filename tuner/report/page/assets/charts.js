// Each chart as plotly's traces and layout. All are SVG, so none needs WebGL.

const PALETTE = ["winner", "baseline", "completed", "diverged", "running", "paused", "spare"];
const PICKED = ["diverged", "spare", "paused", "ink"];
const STATES = ["pruned", "paused", "pending", "completed", "running", "failed", "diverged"];
const FIGURE_SPACE = "\u2007";
const OWN_TOOLTIP = { hoverinfo: "none" };

// Plotly interprets HTML in labels, including links.
const escapeHtml = (text) =>
  text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const label = (text, limit = 32) => escapeHtml(clipped(text, limit));
const titled = (text) => ({ title: { text: escapeHtml(text), standoff: 10, font: { size: 13 } } });
const colourOf = (one) =>
  colour("study" in one ? PALETTE[one.study % PALETTE.length] : one.baseline ? "baseline" : "winner");
const opacityFor = (count) => Math.min(0.75, Math.max(0.16, 3.5 / Math.sqrt(count)));

// The marker styles of the winner, the baseline and the reader's picks, in a chart of all trials.
function highlighted() {
  const both = [
    { trial: data.baseline, name: "baseline", color: colour("baseline"), symbol: "diamond", size: 11 },
    { trial: data.winner, name: data.title, color: colour("winner"), symbol: "star", size: 16 },
  ];
  if (data.winner === data.baseline) both.pop();
  const picks = (data.picked ?? []).filter((trial) => !both.some((one) => one.trial === trial));
  const picked = picks.map((trial, index) => {
    const color = colour(PICKED[index % PICKED.length]);
    return { trial, name: "ticked", color, symbol: "square", size: 10 };
  });
  return [...picked, ...both.filter((one) => Number.isInteger(one.trial))];
}

function dots(trials, x, y) {
  const color = trials.map((trial) => colour(data.states[trial]));
  const marker = { color, size: trials.length > 200 ? 5 : 8, opacity: opacityFor(trials.length) + 0.2 };
  const marked = highlighted().filter(({ trial }) => trials.includes(trial));
  return [
    { x, y, customdata: trials, mode: "markers", marker, showlegend: false, ...OWN_TOOLTIP },
    ...marked.map(({ trial, name, ...marker }) => ({
      x: [x[trials.indexOf(trial)]],
      y: [y[trials.indexOf(trial)]],
      customdata: [trial],
      name,
      mode: "markers",
      marker: { ...marker, line: { color: colour("paper"), width: 1 } },
      ...OWN_TOOLTIP,
    })),
  ];
}

function rungLines() {
  const line = { color: colour("muted"), width: 1, dash: "dash" };
  return data.rungs.map((x) => ({ type: "line", x0: x, x1: x, yref: "paper", y0: 0, y1: 1, line }));
}

// A trace's `uid` keeps it hidden through a redraw, if the reader has hidden it.
function curves() {
  const joined = (trials, pick) => trials.flatMap((trial) => [...pick(trial), null]);
  const lines = (trials, uid, name, color, width, opacity) => {
    const last = (part) => trials.map((trial) => data.curves[trial][part].at(-1));
    const shared = { legendgroup: uid, ...OWN_TOOLTIP };
    const symbol = ["failed", "diverged"].includes(data.states[trials[0]]) ? "x" : "circle";
    return [
      {
        x: joined(trials, (trial) => data.curves[trial][0]),
        y: joined(trials, (trial) => data.curves[trial][1]),
        customdata: joined(trials, (trial) => data.curves[trial][0].map(() => trial)),
        uid: `${uid}-lines`,
        mode: "lines",
        line: { color: faded(color, opacity), width },
        showlegend: false,
        ...shared,
      },
      {
        x: last(0),
        y: last(1),
        customdata: trials,
        uid,
        name,
        mode: "markers",
        marker: { color, symbol, size: trials.length > 200 ? 4 : 7 },
        ...shared,
      },
    ];
  };
  const scored = [...data.states.keys()].filter((trial) => data.curves[trial][0].length);
  const marked = highlighted().filter(({ trial }) => scored.includes(trial));
  const others = scored.filter((trial) => !marked.some((one) => one.trial === trial));
  const traces = STATES.flatMap((state) => {
    const own = others.filter((trial) => data.states[trial] === state);
    const name = `${state} (${own.length})`;
    const [width, opacity] = state === "running" ? [2, 1] : [1.2, opacityFor(others.length)];
    return own.length ? lines(own, state, name, colour(state), width, opacity) : [];
  });
  for (const { trial, name, color } of marked) {
    traces.push(...lines([trial], `trial${trial}`, `${name} (trial ${trial})`, color, 3, 1));
  }
  return [
    traces,
    {
      xaxis: { ...titled("environment steps"), range: [0, 1.015 * data.steps] },
      yaxis: titled(data.objective),
      shapes: rungLines(),
    },
  ];
}

function progress() {
  const longest = Math.max(...data.progress.map((one) => one.end));
  const [unit, name] = longest > 7200 ? [3600, "hours"] : longest > 180 ? [60, "minutes"] : [1, "seconds"];
  const traces = data.progress.flatMap((one, study) => {
    if (!one.scores.length) return [];
    const x = one.seconds.map((seconds) => seconds / unit);
    const { best } = one;
    const alone = !("name" in one);
    const stairs = {
      x: [...x, one.end / unit],
      y: [...best, best.at(-1)],
      name: alone ? "best so far" : label(one.name),
      mode: alone ? "lines" : "lines+markers",
      marker: { size: [...best.map((score, i) => (score === best[i - 1] ? 0 : 7)), 0], opacity: 1 },
      line: { shape: "hv", width: 2.5, color: alone ? colour("ink") : colourOf({ study }) },
      hoverinfo: alone ? "skip" : "x+y",
    };
    return alone ? [stairs, ...dots(one.trials, x, one.scores)] : [stairs];
  });
  const xaxis = { ...titled(`wall time in ${name}`), rangemode: "tozero" };
  return [traces, { xaxis, yaxis: titled(data.objective) }];
}

function bands() {
  const traces = data.contenders.flatMap((one, legendgroup) => {
    const { steps, mean, low, high } = one.curve;
    const shared = { legendgroup: String(legendgroup), mode: "lines" };
    const band = {
      ...shared,
      x: [...steps, ...[...steps].reverse()],
      y: [...high, ...[...low].reverse()],
      fill: "toself",
      fillcolor: faded(colourOf(one), 0.16),
      line: { width: 0 },
      hoverinfo: "skip",
      showlegend: false,
    };
    const line = { color: colourOf(one), width: 2.5, dash: "study" in one && !one.confirmed ? "dot" : "solid" };
    return [band, { ...shared, x: steps, y: mean, name: label(one.name), line, hoverinfo: "x+y" }];
  });
  const xaxis = { ...titled("environment steps"), rangemode: "tozero" };
  return [traces, { xaxis, yaxis: titled(data.objective) }];
}

function intervals(element) {
  element.style.height = `${Math.max(270, 52 * data.contenders.length)}px`;
  const traces = data.contenders.flatMap((one, row) => {
    const color = colourOf(one);
    const [low, high] = one.interval ?? [one.mean, one.mean];
    const errors = { symmetric: false, array: [high - one.mean], arrayminus: [one.mean - low] };
    return [
      {
        x: one.scores,
        y: one.scores.map(() => row + 0.17),
        mode: "markers",
        marker: { color, size: 7, opacity: 0.5 },
        hoverinfo: "x",
      },
      {
        x: [one.mean],
        y: [row],
        text: [one.label],
        textposition: "top center",
        textfont: { color },
        mode: "markers+text",
        marker: { color, size: 12, symbol: one.confirmed ? "circle" : "circle-open" },
        error_x: { visible: Boolean(one.interval), ...errors, color, thickness: 2, width: 5 },
        cliponaxis: false,
        hoverinfo: "x",
      },
    ];
  });
  const names = data.contenders.map((one) => one.name);
  return [traces, { xaxis: titled(data.objective), yaxis: rows(names), showlegend: false }];
}

function rows(names) {
  return {
    tickvals: [...names.keys()],
    ticktext: names.map((name) => label(name, 26)),
    range: [names.length - 0.4, -0.6],
    showgrid: false,
    fixedrange: true,
  };
}

function importance(element) {
  const { shares } = data.stages[element.dataset.stage];
  const y = [...shares.keys()];
  const largest = Math.max(...data.stages.flatMap((one) => one.shares.flatMap((own) => own.slice(1))));
  const percent = (share) => `<b>${`${Math.round(100 * share)}%`.padStart(4, FIGURE_SPACE)}</b>`;
  element.style.height = `${56 + 30 * shares.length}px`;
  const traces = [
    {
      type: "bar",
      orientation: "h",
      x: shares.map(([, share]) => share),
      y,
      width: 0.62,
      marker: { color: shares.map(([, share, chance]) => colour(share > chance ? "winner" : "pruned")) },
    },
    {
      x: shares.map(([, , chance]) => chance),
      y,
      mode: "markers",
      marker: { symbol: "line-ns-open", size: 16, color: colour("ink"), line: { width: 1.5 } },
    },
  ];
  const xaxis = { tickformat: ".0%", range: [0, 1.05 * largest || 1], fixedrange: true };
  const yaxis = rows(shares.map(([name]) => name));
  yaxis.ticktext = yaxis.ticktext.map((name, row) => `${name} ${percent(shares[row][1])}`);
  return [traces, { xaxis, yaxis, showlegend: false, hovermode: false }];
}

function scatter(element) {
  const axis = data.axes[element.dataset.axis];
  const stage = data.stages[stageIndex()];
  const used = (_, index) => axis.places[stage.trials[index]] !== null;
  const trials = stage.trials.filter(used);
  const [low, high] = [Math.min(...stage.scores), Math.max(...stage.scores)];
  const margin = 0.08 * (high - low) || 1;
  const xaxis = {
    tickvals: axis.ticks.map(([at]) => at),
    ticktext: axis.ticks.map(([, text]) => label(text, 20)),
    range: [-0.06, 1.06],
    showgrid: !axis.categories,
  };
  const x = trials.map((trial) => place(axis, trial));
  const yaxis = { autorangeoptions: { include: [low - margin, high + margin] } };
  const layout = { xaxis, yaxis, showlegend: false, uirevision: `stage ${stageIndex()}` };
  return [dots(trials, x, stage.scores.filter(used)), layout];
}

function tradeoff(element) {
  const { name, trials, values, scores, front, broken, bounds } = data.tradeoffs[element.dataset.metric];
  const index = new Map(trials.map((trial, at) => [trial, at]));
  const through = (some) => ({
    x: some.map((trial) => values[index.get(trial)]),
    y: some.map((trial) => scores[index.get(trial)]),
    hoverinfo: "skip",
  });
  const seen = [...values, ...bounds.map(([limit]) => limit)];
  const [low, high] = [Math.min(...seen), Math.max(...seen)];
  const margin = 0.08 * (high - low) || 1;
  const range = [low - margin, high + margin];
  const shapes = bounds.map(([limit, upper]) => ({
    type: "rect",
    x0: limit,
    x1: range[Number(upper)],
    yref: "paper",
    y0: 0,
    y1: 1,
    fillcolor: faded(colour("failed"), 0.1),
    line: { width: 0 },
    layer: "below",
  }));
  const cross = { symbol: "x-thin-open", size: 14, color: colour("failed") };
  const traces = [
    { ...through(front), name: "best trade-offs", mode: "lines", line: { color: colour("ink"), width: 1.5 } },
    ...dots(trials, values, scores),
    { ...through(broken), name: "breaks a constraint", mode: "markers", marker: cross },
  ];
  return [traces, { xaxis: { ...titled(name), range }, yaxis: titled(data.objective), shapes }];
}

async function plot(element, [traces, own]) {
  const first = !element.data;
  const axis = { gridcolor: colour("grid"), linecolor: colour("line"), zeroline: false, automargin: true };
  const layout = {
    font: { family: style.fontFamily, size: 13, color: colour("muted") },
    margin: { l: 8, r: 12, t: 8, b: 8 },
    legend: { orientation: "h", x: 0, y: 1.01, yanchor: "bottom", tracegroupgap: 0 },
    modebar: { bgcolor: "#fff0", color: colour("pruned"), activecolor: colour("ink") },
    paper_bgcolor: colour("paper"),
    plot_bgcolor: colour("paper"),
    uirevision: "kept", // the reader's zoom outlasts new data
    showlegend: true,
    hovermode: "closest",
    ...own,
    xaxis: { ...axis, showline: true, ...own.xaxis },
    yaxis: { ...axis, ticklabelstandoff: 6, ...own.yaxis },
  };
  const drawn = JSON.stringify([traces, layout]);
  if (element.drawn === (element.drawn = drawn)) return;
  await Plotly.react(element, traces, layout, {
    responsive: true,
    displaylogo: false,
    typesetMath: false,
    modeBarButtons: [["toImage", "resetScale2d"]],
    toImageButtonOptions: { format: "svg", filename: element.dataset.chart, width: null, height: null },
  });
  if (first) followPointer(element);
}

const PLOTS = { curves, progress, bands, intervals, importance, scatter, tradeoff };
