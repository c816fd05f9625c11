// The buttons and forms that change a study.

const MESSAGE_SECONDS = 10;
const question = document.getElementById("question");

let messageTimer;
function tell(text, failed) {
  const message = document.getElementById("message");
  message.textContent = text;
  message.classList.toggle("problem", failed);
  message.onclick = () => getSelection().isCollapsed && message.replaceChildren();
  clearTimeout(messageTimer);
  if (!failed) messageTimer = setTimeout(() => message.replaceChildren(), 1000 * MESSAGE_SECONDS);
}

function agrees(text) {
  document.getElementById("asked").textContent = text;
  question.returnValue = "";
  question.showModal();
  return new Promise((resolve) => (question.onclose = () => resolve(question.returnValue === "yes")));
}

// Throws the server's message if it refuses. Meanwhile `button` keeps the focus, but does nothing.
async function post(address, button, body) {
  const text = button.textContent;
  button.textContent = button.dataset.busy ?? text;
  button.setAttribute("aria-busy", true);
  try {
    const response = await fetch(address, { method: "POST", body }).catch(() => {
      throw new Error(NO_ANSWER);
    });
    if (!response.ok) throw new Error(await response.text());
    tell((await response.json()).message, false);
  } finally {
    button.textContent = text;
    button.removeAttribute("aria-busy");
    refresh();
  }
}

addEventListener("click", async ({ target }) => {
  const button = target.closest("button:not([aria-busy])");
  const { open, close, ask, post: address } = button?.dataset ?? {};
  if (open) {
    const dialog = document.getElementById(open);
    dialog.querySelector("form").reset();
    dialog.querySelector(".problem").replaceChildren();
    dialog.showModal();
  } else if (close !== undefined) {
    button.closest("dialog").close();
  } else if (address && (!ask || (await agrees(ask)))) {
    post(address, button).catch((error) => tell(error.message, true));
  }
});

addEventListener("submit", async (event) => {
  const form = event.target;
  if (!form.dataset.post) return;
  event.preventDefault();
  const [button, problem] = [".primary", ".problem"].map((one) => form.querySelector(one));
  if (button.hasAttribute("aria-busy")) return;
  const onlyChanges = "changes" in form.dataset;
  const isSent = (input) => input.value.trim() !== (onlyChanges ? input.defaultValue : "");
  const fields = all("input", form).filter(isSent);
  try {
    if (!fields.length) throw new Error(onlyChanges ? "Nothing has been changed." : "Give a key a value.");
    problem.replaceChildren();
    await post(form.dataset.post, button, new URLSearchParams(fields.map((one) => [one.name, one.value])));
    form.closest("dialog").close();
    refresh();
  } catch (error) {
    problem.textContent = error.message;
  }
});

addEventListener("keydown", ({ key }) => key === "Escape" && tell("", false));
