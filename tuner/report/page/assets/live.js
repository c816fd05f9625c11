// Reloads the page for as long as `report --watch` writes new ones.

const MIN_IDLE_SECONDS = 120;

function startReloading() {
  const box = document.getElementById("live");
  if (view.written !== data.written) Object.assign(view, { written: data.written, seen: Date.now() });
  // Stop reloading once the page stays the same for long: its writer may have been killed.
  const timeout = 1000 * Math.max(MIN_IDLE_SECONDS, 3 * data.reload);
  box.checked = !view.paused && Date.now() - view.seen < timeout;
  box.onchange = () => Object.assign(view, { paused: !box.checked, seen: Date.now() });
  addEventListener("pagehide", saveView);
  setInterval(() => box.checked && location.reload(), 1000 * data.reload);
}
