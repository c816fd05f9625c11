// Keeps the screen current. It fetches the page again, and changes only the elements that differ,
// so that zoom, focus, scrolling and selected text stay as they are.

const REFRESH_SECONDS = 2;
const IDLE_FACTOR = 5; // a slow refresh is followed by a longer pause
const NO_ANSWER = "The server does not answer. Start tuner ui again, and open the address that it prints.";
// Scripts fill these in, or the reader is using them.
const KEPT = "[data-chart], [data-kept], dialog[open], [aria-busy]";

const page = document.getElementById("page");
const identity = (node) => `${node.nodeName} ${node.id} ${node.dataset?.chart} ${node.dataset?.kept}`;

function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.isEqualNode(fresh)) return;
  if (old.type === "checkbox") old.checked = fresh.checked;
  if (old.matches(KEPT)) return Object.assign(old.dataset, fresh.dataset);
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  for (const name of old.getAttributeNames()) {
    if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  morphChildren(old, fresh);
}

function morphChildren(old, fresh) {
  const unused = Map.groupBy(old.childNodes, identity);
  const pairs = [...fresh.childNodes].map((node) => [unused.get(identity(node))?.shift(), node]);
  for (const node of [...unused.values()].flat()) node.remove();
  pairs.forEach(([kept, node], index) => {
    if (kept) morph(kept, node);
    const here = old.childNodes[index] ?? null;
    if ((kept ?? node) !== here) old.insertBefore(kept ?? node, here);
  });
}

// Only the charts in view are drawn. The others wait until they are scrolled to.
async function drawInView() {
  const inView = (element) => {
    const { top, bottom } = element.getBoundingClientRect();
    return bottom > -innerHeight / 4 && top < 1.25 * innerHeight;
  };
  const stale = all("[data-chart]").filter((element) => element.drawnFrom !== data && inView(element));
  for (const element of stale) element.drawnFrom = data;
  await draw(stale);
}

function showTimes() {
  const format = new Intl.RelativeTimeFormat("en", { style: "short" });
  const units = [["day", 86400], ["hour", 3600], ["minute", 60]];
  for (const time of all("time[data-at]")) {
    const ago = Date.now() / 1000 - time.dataset.at;
    const [unit, seconds] = units.find(([, seconds]) => ago >= seconds) ?? [];
    time.textContent = unit ? format.format(-Math.floor(ago / seconds), unit) : "just now";
  }
}

let isDragging = false;
let latestRequest = 0;

async function refresh() {
  const request = ++latestRequest;
  const headers = { "If-None-Match": `"${page.dataset.etag}"` };
  const response = await fetch(location.href, { headers }).catch(() => null);
  const text = await response?.text().catch(() => null);
  if (request !== latestRequest) return;
  const trouble = document.getElementById("trouble");
  const failed = typeof text !== "string" ? NO_ANSWER : response.status >= 400 ? text : "";
  if (trouble.textContent !== failed) trouble.textContent = failed;
  if (!failed && response.status === 200 && !isDragging) {
    const fresh = new DOMParser().parseFromString(text, "text/html");
    const focused = document.activeElement;
    data = JSON.parse(fresh.getElementById("data").textContent);
    morph(page, fresh.getElementById("page"));
    if (focused !== document.activeElement) focused.focus({ preventScroll: true }); // its row moved
    await drawInView();
  }
  showTimes();
}

// Sorting, filters and ticks live in the address, so that a reload or a bookmark keeps them.
let queryTimer;
function changeQuery(change) {
  const address = new URL(location.href);
  change(address.searchParams);
  history.replaceState(null, "", address);
  latestRequest++;
  clearTimeout(queryTimer);
  queryTimer = setTimeout(refresh, 60);
}

addEventListener("click", (event) => {
  const link = event.target.closest("a[data-in-place]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  history.replaceState(null, "", link.href);
  refresh();
});

addEventListener("input", ({ target }) => {
  if (!target.matches("[data-in-place]")) return;
  changeQuery((query) => {
    if (target.type !== "checkbox") query.set(target.name, target.value);
    else if (target.checked) query.append(target.name, target.value);
    else query.delete(target.name, target.value);
  });
});

addEventListener("pointerdown", (event) => (isDragging = event.button === 0), true);
addEventListener("pointermove", (event) => (isDragging &&= event.buttons > 0), true);
for (const name of ["pointerup", "pointercancel"]) addEventListener(name, () => (isDragging = false), true);
for (const name of ["scroll", "resize"]) addEventListener(name, drawInView, { passive: true });

async function keepCurrent() {
  showTimes();
  await drawInView();
  let pause = data.pending ? 0 : 1000 * REFRESH_SECONDS;
  while (page.dataset.etag) {
    await new Promise((resolve) => setTimeout(resolve, pause));
    const started = performance.now();
    if (document.getElementById("live").checked && !document.hidden) await refresh().catch(reportError);
    pause = Math.max(1000 * REFRESH_SECONDS, IDLE_FACTOR * (performance.now() - started));
  }
}

keepCurrent();
