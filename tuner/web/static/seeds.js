// The chart of a trial's screen: one metric, for each seed.

PLOTS.seeds = (element) => {
  const { metric } = element.dataset;
  const isScore = metric === "score";
  const line = (uid, name, [x, y], look) => ({
    uid,
    name,
    x,
    y,
    mode: x.length > 1 ? "lines" : "markers",
    line: look,
    marker: { color: look.color },
    hoverinfo: "x+y+name",
  });
  const traces = data.metrics[metric].map(([seed, ...curve]) => {
    const color = colourOf({ study: Math.max(0, data.seeds.indexOf(seed)) });
    return line(`seed${seed}`, seed === null ? "mean" : `seed ${seed}`, curve, { color, width: 2 });
  });
  const xaxis = { range: [0, 1.015 * data.steps] };
  if (!isScore) return [traces, { xaxis, showlegend: false }];
  if (data.mean) traces.push(line("mean", "mean", data.mean, { color: colour("ink"), width: 3 }));
  for (const { name, baseline, curve } of data.others) {
    const look = { color: colour("muted"), width: 1.5, dash: baseline ? "dot" : "dashdot" };
    traces.unshift(line(baseline ? "baseline" : "best", name, curve, look));
  }
  const axes = { xaxis: { ...xaxis, ...titled("environment steps") }, yaxis: titled(data.objective) };
  return [traces, { ...axes, shapes: rungLines() }];
};
