// Draws one chart at a time, from the top, so that the page can be read meanwhile.

async function draw(selector) {
  document.body.dataset.drawn = false;
  for (const button of all(".switch button")) {
    button.setAttribute("aria-pressed", Number(button.dataset.stage) === stageIndex());
  }
  for (const element of all(selector)) {
    const kind = element.dataset.chart;
    if (kind === "parallel") drawParallel(element);
    else await plot(element, PLOTS[kind](element));
    await new Promise((resolve) => setTimeout(resolve));
  }
  document.body.dataset.drawn = true;
}

for (const button of all(".switch button")) {
  button.onclick = () => {
    view.stage = Number(button.dataset.stage);
    draw(".scatter[data-chart], .parallel[data-chart]");
  };
}
addEventListener("resize", () => all(".parallel[data-chart]").forEach(drawParallel));
startTable();
draw("[data-chart]").finally(() => data.reload && startReloading());
