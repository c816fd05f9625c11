// What the report's charts ask of the table of trials, which here is on the server.

const parameter = (name) => new URLSearchParams(location.search).get(name);
const aboutTrial = (screen, id) => `${screen}?${new URLSearchParams({ dir: parameter("dir"), id })}`;

let lastFacts = {};
function factsOf(trial) {
  if (lastFacts.trial !== trial || lastFacts.data !== data) {
    const facts = fetch(aboutTrial("facts", trial)).then((response) => response.json());
    lastFacts = { trial, data, facts: facts.catch(() => [["trial", trial]]) };
  }
  return lastFacts.facts;
}

function goToTrial(trial) {
  hideTrial();
  location.assign(aboutTrial("trial", trial));
}

function filterTable() {
  const brushes = Object.keys(view.brushes).length ? JSON.stringify(view.brushes) : null;
  if (brushes === parameter("brushes")) return;
  changeQuery((query) => {
    query.delete("page");
    if (brushes) query.set("brushes", brushes);
    else query.delete("brushes");
  });
}

view.brushes = JSON.parse(parameter("brushes") ?? "{}");
addEventListener("click", ({ target }) => {
  if (target.id !== "unbrush") return;
  view.brushes = {};
  all(".parallel[data-chart]").forEach(drawParallel);
  filterTable();
});
