// Small comforts for every page. Each page works without them.

for (const button of document.querySelectorAll("[data-copy]")) {
  button.addEventListener("click", async () => {
    const input = document.getElementById(button.dataset.copy);
    input.select();
    // The clipboard is closed to pages served over plain HTTP; the text is then left selected.
    await navigator.clipboard?.writeText(input.value);
    button.textContent = navigator.clipboard ? "Copied" : "Now press Ctrl+C";
  });
}

// `data-confirm` goes on a form, or on the one of its buttons that needs it.
// A double click sends once. The bar lifts by itself, because a download leaves the page in place.
let last = {};
document.addEventListener("submit", (event) => {
  const { target: form, submitter, timeStamp } = event;
  if (event.defaultPrevented || form.getAttribute("method") !== "post") return;
  const body = String(new URLSearchParams(new FormData(form, submitter)));
  const question = submitter?.dataset.confirm ?? form.dataset.confirm;
  const repeated = last.form === form && last.body === body && timeStamp - last.timeStamp < 1000;
  if (repeated || (question && !confirm(question))) event.preventDefault();
  else {
    last = { form, body, timeStamp };
    // A download would leave the last try's errors on show. If they still hold, the answer repeats them.
    for (const error of form.querySelectorAll(".notice.error[role=alert]")) error.remove();
    for (const control of form.querySelectorAll("[aria-invalid]")) control.removeAttribute("aria-invalid");
    document.querySelectorAll("main > .notice.error[role=status]").forEach((error) => error.remove());
  }
});
// With a quick server the second click lands on the next page, where Freeze has become Unfreeze.
document.addEventListener("click", (event) => {
  const button = event.target.closest("form[method=post] button");
  if (event.detail > 1 && button?.type === "submit") event.preventDefault();
});

// Back must not show the choices that led away above the figures that were there before.
const filters = document.querySelectorAll("form[method=get], form[role=search]");
for (const form of filters) form.setAttribute("autocomplete", "off");
addEventListener("pageshow", (event) => event.persisted && filters.forEach((form) => form.reset()));

// Picking a file says that it is the one to use.
for (const form of document.querySelectorAll("form[data-file-ticks]")) {
  form.elements.file.addEventListener("change", () => (form.querySelector(form.dataset.fileTicks).checked = true));
}

// Drafts. What someone enters in a form stays in this tab until it is saved, which the server says by redirecting.

const { user, method } = document.body.dataset;
const PREFIX = "adjudica-draft:";
const SENT = "sent"; // the forms whose save is under way: the last one, and the steps that led to it
const isStamp = (control) => /(^|-)(stamp|base)$/.test(control.name);

// Storage may be switched off, or full.
function read(key) {
  try {
    return JSON.parse(sessionStorage.getItem(PREFIX + key));
  } catch {
    return null;
  }
}

function write(key, value) {
  try {
    sessionStorage.removeItem(PREFIX + key);
    if (value) sessionStorage.setItem(PREFIX + key, JSON.stringify(value));
  } catch {}
}

/** The controls by name. A typed confirmation must be typed each time, and what breaks a pattern may be a pasted key. */
function groupControls(form) {
  const groups = new Map();
  for (const control of form.querySelectorAll(":is(input, textarea, select)[name]")) {
    if (control.matches("[type=hidden], [type=password], [type=file], [readonly], [name=confirmation]")) continue;
    const parts = control.options ?? [control];
    if (!control.validity.patternMismatch) groups.set(control.name, [...(groups.get(control.name) ?? []), ...parts]);
  }
  return groups;
}

const switchOf = (part) => (part.matches("option") ? "selected" : part.matches("[type=radio], [type=checkbox]") && "checked");
const valuesOf = (parts) => parts.filter((part) => !switchOf(part) || part[switchOf(part)]).map((part) => part.value);
const readForm = (form) => new Map([...groupControls(form)].map(([name, parts]) => [name, valuesOf(parts)]));
const differ = (one, other) => JSON.stringify(one) !== JSON.stringify(other);

function fill(form, entries) {
  const groups = groupControls(form);
  for (const [name, values] of entries) {
    for (const [index, part] of (groups.get(name) ?? []).entries()) {
      if (switchOf(part)) part[switchOf(part)] = values.includes(part.value);
      else part.value = values[index] ?? "";
      part.closest("details")?.setAttribute("open", "");
    }
  }
}

function showNotice(form, text, actions) {
  form.querySelector(".draft")?.remove();
  const notice = Object.assign(document.createElement("p"), { className: "notice draft", role: "status", textContent: text });
  for (const [textContent, action] of Object.entries(actions)) {
    const link = Object.assign(document.createElement("a"), { href: "#", role: "button", textContent });
    link.addEventListener("click", (event) => (event.preventDefault(), notice.remove(), action()));
    notice.append(" ", link); // a button here would become the one that Enter presses
  }
  form.prepend(notice);
}

/** Restores the form's draft and keeps it up to date. `answered` is the key of the form that this page answers. */
function keepDraft(form, answered) {
  const hidden = [...form.querySelectorAll("[type=hidden]:not([name=csrfmiddlewaretoken])")];
  const subject = hidden.filter((control) => !isStamp(control)).map((control) => control.value);
  const button = form.querySelector("button[value]")?.value;
  const key = JSON.stringify([user, location.pathname + location.search, form.getAttribute("action"), button, subject]);
  const stamps = hidden.filter(isStamp);
  const setStamps = (values) => stamps.forEach((control, index) => (control.value = values[index] ?? ""));
  // On a slow network, typing can start before this script arrives.
  const untouched = form.cloneNode(true);
  untouched.reset();
  const [served, current, draft] = [readForm(untouched), valuesOf(stamps), read(key)];
  const early = new Map([...readForm(form)].filter(([name, values]) => differ(values, served.get(name))));

  function keep(sending = false) {
    // The answer to a POST is served with unsaved text already in it.
    const entries = [...readForm(form)].filter(([name, values]) => method === "POST" || differ(values, served.get(name)));
    write(key, entries.length && { entries, stamps: valuesOf(stamps), sending });
  }
  function discard() {
    fill(form, entries.map(([name]) => [name, served.get(name)]));
    setStamps(current);
    keep();
  }
  function restore() {
    fill(form, entries);
    setStamps(draft.stamps); // so the server holds it back if it is out of date, and says who changed what
    showNotice(form, "What you had entered is restored.", { "Discard it": discard });
  }

  const entries = (draft?.entries ?? []).filter(([name, values]) => served.has(name) && !early.has(name) && differ(values, served.get(name)));
  if (key === answered && draft?.sending) {
    write(key, null);
    if (document.querySelector(".notice.error:not([hidden])")) {
      fill(form, entries.filter(([name]) => !differ(served.get(name), [""]))); // what the server would not repeat
      keep();
    }
  } else if (entries.length && differ(draft.stamps, current)) {
    showNotice(form, "This has changed since your unsaved draft.", { "Restore my draft": restore, "Discard it": discard });
  } else if (entries.length) restore();
  if (early.size) keep();
  form.addEventListener("input", () => keep());
  return { key, keep };
}

let sent = read(SENT) ?? [];
const redirected = performance.getEntriesByType("navigation")[0]?.redirectCount;
if (user && redirected && !document.querySelector(".notice.error[role=status]")) sent.forEach((key) => write(key, null));
if (method !== "POST") {
  sent = [];
  write(SENT, null);
}

// A form with autocomplete off keeps its own state, or gives a download, which never says that it went well.
const forms = user ? [...document.querySelectorAll("form[method=post]:not([autocomplete=off])")] : [];
const keepers = new Map(forms.map((form) => [form, keepDraft(form, sent[0])]));
document.addEventListener("submit", (event) => {
  const keeper = keepers.get(event.target);
  if (event.defaultPrevented || !keeper) return;
  keeper.keep(true);
  const here = [...keepers.values()].map(({ key }) => key);
  write(SENT, [keeper.key, ...sent.filter((key) => !here.includes(key))]);
});
// A link that redirects is no save.
document.addEventListener("click", (event) => event.target.closest("a") && write(SENT, null));

const way = document.getElementById("return");
if (way && sent.some(read)) {
  way.querySelector("a").href = JSON.parse(sent[0])[1];
  way.hidden = false;
}
