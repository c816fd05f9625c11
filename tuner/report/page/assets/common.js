// Helpers for all scripts, which are joined into one in the order that render.py lists.

let data = JSON.parse(document.getElementById("data").textContent);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const style = getComputedStyle(document.documentElement);
const colour = (name) => style.getPropertyValue(`--${name}`).trim();
const faded = (hex, alpha) => hex + Math.round(255 * alpha).toString(16).padStart(2, "0");
const clipped = (text, limit) => (text.length > limit ? `${text.slice(0, limit - 1)}…` : text);

// The reader's stage, sorting and filters. They survive a reload if the browser allows storage.
const view = { stage: null, sort: null, brushes: {}, paused: false };
const VIEW_KEY = `view of ${location.pathname}`;
try {
  if (data.reload) Object.assign(view, JSON.parse(sessionStorage.getItem(VIEW_KEY)));
} catch {}

function saveView() {
  try {
    sessionStorage.setItem(VIEW_KEY, JSON.stringify(view));
  } catch {}
}

const stageIndex = () => (data.stages[view.stage] ? view.stage : data.stage);

function svgElement(parent, name, attributes, text = "") {
  const made = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, value);
  made.textContent = text;
  return parent.appendChild(made);
}

// Spreads the trials that share a category, in the same way at every reload.
function place(axis, trial) {
  const at = axis.places[trial];
  if (at === null || !axis.categories) return at;
  return at + (((trial * 0.618034) % 1) - 0.5) * (0.3 / axis.categories);
}
