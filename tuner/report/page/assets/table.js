// Sorts and filters the table of trials.

const headings = all(".sortable th");
const tableRows = all(".sortable tbody tr");
const rowsByTrial = new Map(tableRows.map((row) => [Number(row.dataset.trial), row]));

function sortTable() {
  const { name, descending } = view.sort;
  const column = headings.findIndex((heading) => heading.textContent === name);
  if (column < 0) return;
  for (const heading of headings) heading.removeAttribute("aria-sort");
  headings[column].setAttribute("aria-sort", descending ? "descending" : "ascending");
  const keyed = tableRows.map((row) => {
    const { dataset, textContent } = row.cells[column];
    return { row, key: dataset.n ? Number(dataset.n) : (dataset.n ?? textContent) };
  });
  const { compare } = new Intl.Collator("en", { numeric: true });
  keyed.sort(({ key: a }, { key: b }) => {
    if (a === "" || b === "") return (a === "") - (b === ""); // no value comes last either way
    return (descending ? -1 : 1) * (typeof a === "number" ? a - b : compare(a, b));
  });
  const [body] = all(".sortable tbody");
  body.replaceChildren();
  body.append(...keyed.map(({ row }) => row));
}

function filterTable(passes) {
  for (const [trial, row] of rowsByTrial) row.hidden = !passes(trial);
  const shown = tableRows.filter((row) => !row.hidden).length;
  document.getElementById("shown").textContent =
    shown < tableRows.length ? `${shown} of ${tableRows.length} trials pass the filter above.` : "";
}

function factsOf(trial) {
  const cells = [...rowsByTrial.get(trial).cells].slice(0, -1);
  return cells.map((cell, index) => [headings[index].textContent, cell.textContent]);
}

function goToTrial(trial) {
  hideTrial();
  for (const row of tableRows) row.classList.toggle("selected", row === rowsByTrial.get(trial));
  rowsByTrial.get(trial).hidden = false;
  rowsByTrial.get(trial).scrollIntoView({ block: "center" });
}

function startTable() {
  for (const heading of headings) {
    const name = heading.textContent;
    heading.onclick = () => {
      const again = view.sort?.name === name;
      view.sort = { name, descending: again ? !view.sort.descending : /^(score|eval)$/.test(name) };
      sortTable();
    };
  }
  if (view.sort) sortTable();
}
