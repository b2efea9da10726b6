// Previews again whenever a choice changes, and follows the server's work, without disturbing the fields.

const form = document.getElementById("upload");
const byId = (id) => document.getElementById(id);
const busy = () => ["previewing", "importing"].includes(byId("outcome").dataset.state);
let sending = Promise.resolve();
let latest = 0;
let typing;
// After a conflict, the stamp that replaces the other lead's change. Only a button sends it, never mere typing.
let offered;

function show(page) {
  const focused = document.activeElement;
  const unfolded = [...form.querySelectorAll("details[open]")].map((fold) => fold.id);
  const choices = page.getElementById("choices");
  const refused = byId("refusal").childElementCount > 0; // the fields hold a draft, which must stay
  if (!refused && choices.dataset.shape !== byId("choices").dataset.shape) byId("choices").replaceWith(choices);
  for (const part of page.querySelectorAll(refused ? "#outcome" : "[data-live]")) {
    if (!byId(part.id).isEqualNode(part)) byId(part.id).replaceWith(part);
  }
  // A problem's remedy may be any of the choices.
  for (const fold of form.querySelectorAll("details.more")) {
    fold.open ||= byId("outcome").dataset.state === "refused" || (fold.id && unfolded.includes(fold.id));
  }
  if (focused.isConnected) return;
  const next = byId(focused.id) ?? byId("outcome");
  next.focus({ preventScroll: true });
  if (typeof focused.selectionStart === "number" && next.setSelectionRange) {
    next.value = focused.value;
    next.setSelectionRange(focused.selectionStart, focused.selectionEnd);
  }
}

function noteSave(page) {
  const refusal = page.getElementById("refusal");
  const stamp = page.getElementById("stamp").value;
  offered = refusal.hasAttribute("data-conflict") ? stamp : null;
  if (!offered) byId("stamp").value = stamp;
  if (byId("refusal").isEqualNode(refusal)) return;
  const hadFocus = byId("refusal").contains(document.activeElement);
  byId("refusal").replaceWith(refusal);
  if (refusal.childElementCount) refusal.scrollIntoView({ block: "nearest" });
  if (hadFocus) (byId("save") ?? byId("outcome")).focus({ preventScroll: true });
}

async function load(turn, options) {
  let page;
  try {
    const reply = await fetch(location.pathname, options);
    page = new DOMParser().parseFromString(await reply.text(), "text/html");
    // A proposal that is confirmed goes on as its study's import.
    if (reply.redirected && page.getElementById("outcome")) return (latest++, location.replace(reply.url));
  } catch {
    page = null;
  }
  if (options && page?.getElementById("stamp") && byId("stamp")) noteSave(page);
  if (turn !== latest) return;
  byId("offline").hidden = Boolean(page?.getElementById("outcome"));
  if (byId("offline").hidden) show(page);
}

async function follow(turn) {
  for (let pause = 40; turn === latest && busy(); pause = Math.min(pause * 1.5, 1500)) {
    await new Promise((resolve) => setTimeout(resolve, pause));
    if (turn === latest) await load(turn);
  }
}

function send(action, stamp) {
  clearTimeout(typing);
  const turn = ++latest;
  // Blank fields are left out, or a wide table would pass the server's limit on fields.
  const body = new URLSearchParams([...new FormData(form), ["action", action]].filter(([, value]) => value));
  byId("outcome").dataset.state = action === "import" ? "importing" : "previewing";
  byId("import")?.setAttribute("disabled", "");
  // One at a time, so that the server ends with the newest choices.
  sending = sending.then(() => {
    if (!byId("stamp")) return; // discarded meanwhile
    body.set("stamp", stamp ?? byId("stamp").value); // only now, since the save before this one has changed it
    return load(turn, { method: "POST", body, headers: { "X-Requested-With": "fetch" } });
  });
  sending.then(() => follow(turn));
}

form.addEventListener("input", (event) => {
  clearTimeout(typing);
  latest++;
  byId("import")?.setAttribute("disabled", "");
  typing = setTimeout(() => send("preview"), event.target.matches("select, [type=checkbox]") ? 100 : 600);
});

form.addEventListener("submit", (event) => {
  if (event.submitter.value === "discard") {
    byId("choices").remove();
    clearTimeout(typing);
    latest++;
    return;
  }
  event.preventDefault();
  send(event.submitter.value, offered);
});

follow(latest);
