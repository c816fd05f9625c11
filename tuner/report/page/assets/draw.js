// Draws one chart at a time, from the top, so that the page can be read meanwhile.

let drawing = 0;

async function draw(elements) {
  document.body.dataset.drawn = false;
  drawing++;
  for (const button of all("button[data-stage]")) {
    button.setAttribute("aria-pressed", Number(button.dataset.stage) === stageIndex());
  }
  for (const element of elements) {
    if (!element.isConnected) continue;
    const kind = element.dataset.chart;
    if (kind === "parallel") drawParallel(element);
    else await plot(element, PLOTS[kind](element));
    await new Promise((resolve) => setTimeout(resolve));
  }
  document.body.dataset.drawn = --drawing === 0;
}

addEventListener("click", ({ target }) => {
  const button = target.closest("button[data-stage]");
  if (!button) return;
  view.stage = Number(button.dataset.stage);
  draw(all(".scatter[data-chart], .parallel[data-chart]"));
});
addEventListener("resize", () => all(".parallel[data-chart]").forEach(drawParallel));
matchMedia("screen and (prefers-color-scheme: dark)").onchange = () => draw(all("[data-chart]"));
