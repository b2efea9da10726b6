// The coding desk: shows each assignment, keeps unfinished work, and saves through the coder API.

import { Fields } from "./fields.js";
import { drafts, listen, pause, toggleTrace, wireButtons } from "./keys.js";
import { Outbox, Refused } from "./outbox.js";

const $ = (id) => document.getElementById(id);
const setup = JSON.parse($("setup").textContent);
const fields = new Fields(setup.rules);
const outbox = new Outbox(setup.storageKey, showTrouble);
const urlOf = (key) => setup.assignmentUrl.replace("KEY", key);
const history = setup.recent;
const unfinished = drafts.read(setup.storageKey) ?? {}; // by assignment, the latest last
const NOTICE = `${setup.storageKey}:notice`;
const FIELDS_A_REQUEST = 50; // so that the address stays short enough for any proxy

let progress = setup.progress;
let current = null; // the assignment on screen, with the note and flag being made; `stored` is what the server has
let busy = false;
let remarksSaved = Promise.resolve();
let raw = false;
let afterFeedback = null;
let shownAt = 0;
let saves = 0;
let hintTimer;

// Showing

function showTrouble(kind, message) {
  const kept = current ? " Your answer is kept in this browser, and is sent as soon as possible." : "";
  const texts = { network: `The server cannot be reached.${kept}`, login: `You have been signed out.${kept}` };
  $("trouble").hidden = !kind;
  $("trouble-text").textContent = texts[kind] ?? message ?? "";
  $("sign-in").hidden = kind !== "login";
}

function showRefusal(error) {
  if (!(error instanceof Refused)) throw error;
  if (error.closed === "frozen" && !current) return show(null, "frozen");
  const cause = error.closed === "frozen" ? "This study has been frozen, so coding is closed." : error.message;
  const kept = error.kept ? " Your answer is not saved. It is kept in this browser, and is sent when you can next code here." : "";
  showTrouble("refused", cause + kept);
  $("status").textContent = "Not saved.";
}

function addNotice(text) {
  if (text && !$("notice").textContent.includes(text)) $("notice").textContent = `${$("notice").textContent}\n${text}`.trim();
}

function showHint(text, milliseconds) {
  $("hint").textContent = text;
  clearTimeout(hintTimer);
  if (milliseconds) hintTimer = setTimeout(showHint, milliseconds, "");
}

function showIdle(why, mark) {
  for (const part of document.querySelectorAll("[data-idle]")) part.hidden = part.dataset.idle !== why;
  if (!mark) return;
  const percent = (share) => share.toLocaleString("en", { style: "percent", maximumFractionDigits: 1 });
  $("mark").textContent = `You got ${mark.right} of ${mark.answered} right (${percent(mark.right / mark.answered)}), and the pass mark is ${percent(mark.pass_mark)}.`;
}

/** Fetches the assignment's fields that the page lacks. False if the codebook is no longer the page's. */
async function fetchFields({ fields: keys, criteria, codebook_version: version }) {
  if (version === setup.codebookVersion) fields.setCriteria(criteria);
  const lacking = fields.lacking(keys);
  while (version === setup.codebookVersion && lacking.length) {
    const query = new URLSearchParams(lacking.splice(0, FIELDS_A_REQUEST).map((key) => ["field", key]));
    const { data } = await outbox.ask({ method: "GET", url: `?${query}` });
    fields.add(data.html);
    version = data.version;
  }
  return version === setup.codebookVersion;
}

async function show(assignment, idle, mark) {
  const outdated = assignment && !(await fetchFields(assignment));
  afterFeedback = null;
  keepDraft();
  current = null;
  if (outdated) {
    addNotice("The codebook has changed, so please read the guide again.");
    drafts.write(NOTICE, $("notice").textContent);
    $("work").hidden = true;
    return location.reload();
  }
  $("work").hidden = !assignment;
  $("idle").hidden = !!assignment;
  if (!assignment) return showIdle(idle, mark);
  const draft = unfinished[assignment.assignment];
  const { values, given, version, seconds = 0, ...remarks } = draft?.resume || draft?.stamp === assignment.stamp ? draft : {};
  const sameLabels = version === setup.codebookVersion;
  if (!sameLabels && given?.length) addNotice(`The codebook has changed, so please choose this ${setup.noun}’s labels again.`);
  current = { ...assignment, reason: "", stored: assignment, ...remarks };
  $("work").dataset.assignment = current.assignment;
  $("trace").hidden = !current.trace;
  $("trace").lastElementChild.textContent = current.trace;
  $("turns").replaceChildren(...current.turns.map(makeTurn));
  $("panels").replaceChildren(...current.panels.flatMap(makePanel));
  $("practice").hidden = !current.practice;
  $("revisit").hidden = !current.stored.stamp;
  $("feedback").hidden = true;
  $("note").value = current.note;
  $("note").hidden = !current.note;
  document.querySelector("[data-do=skip]").disabled = current.practice;
  showHint("");
  showResponse();
  showProgress();
  // These two make the browser lay the page out, so they come after the text has changed.
  $("reading").focus(); // a box that kept the focus would keep its number
  $("reading").scrollTop = 0;
  fields.open(current.fields, { ...assignment.values, ...(sameLabels && values) }, sameLabels ? given : []);
  shownAt = performance.now() - seconds * 1000;
  showAnswer();
  pause.start();
}

function makeTurn({ role, text }, index, turns) {
  const turn = document.createElement("p");
  const newest = index === turns.length - 1;
  turn.className = `turn raw ${role} ${newest ? "" : "earlier"}`;
  turn.dir = "auto";
  turn.textContent = text;
  if (turns.length > 1) turn.dataset.caption = role === "assistant" ? "Earlier reply" : newest ? "Newest" : "Earlier";
  return turn;
}

function makePanel({ name, text }) {
  const make = (tag, className, textContent) => Object.assign(document.createElement(tag), { className, textContent, dir: "auto" });
  return [make("h2", "eyebrow", name), make("p", "given raw", text)];
}

function showResponse() {
  for (const box of $("reading").querySelectorAll("[data-text]")) {
    box.classList.toggle("raw", raw);
    if (raw) box.textContent = current[box.dataset.text];
    else box.innerHTML = current[`${box.dataset.text}_html`]; // sanitised by the server
  }
  document.querySelector("[data-do=raw]").ariaPressed = raw;
}

function showAnswer() {
  document.querySelector("[data-do=flag]").ariaPressed = current.unsure;
  $("keep").hidden = (fields.whole ? fields.broken.length > 0 : !fields.answered) || !!afterFeedback;
  $("keep").firstChild.textContent = fields.whole ? "Save and go on " : "Next ";
  $("unsaved").hidden = !isUnsaved();
  keepDraft();
}

function showProgress() {
  const left = Math.max(progress.left, 1);
  const minutes = Math.max(1, Math.round((left * progress.seconds_each) / 60));
  const time = minutes > 90 ? `${Math.round(minutes / 60)} hours` : `${minutes} min`;
  Object.assign($("bar"), { max: progress.done + left, value: progress.done });
  $("welcome").hidden = progress.done > 0;
  const counts = `${progress.done.toLocaleString("en")} done · up to ${left.toLocaleString("en")} left`;
  $("count").textContent = progress.seconds_each ? `${counts} · about ${time}` : counts;
}

function showFeedback({ right, answer, missed, reason }, next) {
  const joint = fields.many ? "\n" : " ";
  const correction = fields.spell(Object.fromEntries(missed.map((key) => [key, answer[key]])), {}, joint);
  $("feedback-text").className = `notice ${right ? "success" : "warning"}`;
  $("feedback-text").textContent = `${right ? "Right." : `The right answer is${joint}${correction}.`}\n${reason}`.trim();
  $("feedback").hidden = false;
  $("fields").scrollTop = 0;
  $("reading").focus();
  afterFeedback = next;
  showAnswer();
  pause.start();
}

// Unfinished work

const secondsShown = () => (performance.now() - shownAt) / 1000;
const hasNewRemarks = ({ note, unsure, stored }) => note.trim() !== stored.note.trim() || unsure !== stored.unsure;
const isUnsaved = () => hasNewRemarks(current) || (!!current.stored.stamp && !!fields.spell(fields.values, current.stored.values));

function setDraft(key, draft) {
  delete unfinished[key];
  if (draft) unfinished[key] = draft;
  drafts.write(setup.storageKey, unfinished);
}

function keepDraft() {
  if (!current) return;
  const { assignment, note, unsure, reason, stamp, doubled, stored } = current;
  const resume = isUnsaved() || !!reason;
  const work = { version: setup.codebookVersion, values: fields.values, given: fields.given, seconds: secondsShown() };
  const draft = (resume || !stored.stamp) && { ...work, note, unsure, reason, stamp, doubled, resume };
  setDraft(assignment, afterFeedback ? { ...draft, resume: true, unread: true } : draft);
}

// Talking to the server. While one exchange is under way, keys do nothing.

async function exchange(work) {
  if (busy) return;
  busy = $("note").readOnly = true;
  try {
    await remarksSaved;
    await work();
  } catch (error) {
    showRefusal(error);
  } finally {
    busy = $("note").readOnly = false;
  }
}

async function askNext() {
  const { data, headers } = await outbox.ask({ method: "POST", url: setup.nextUrl });
  return [data, headers.get("Adjudica-Idle"), JSON.parse(headers.get("Adjudica-Mark"))];
}

const loadNext = async () => show(...(await askNext()));
const askFor = async (key) => (await outbox.ask({ method: "GET", url: urlOf(key) })).data;

function count(key, seconds) {
  if (history.includes(key)) return;
  history.push(key);
  const pace = progress.seconds_each ?? seconds;
  progress = { done: progress.done + 1, left: progress.left - 1, seconds_each: pace + (Math.min(seconds, 4 * pace) - pace) / 10 };
}

async function put(values, more) {
  const { assignment, note, unsure, stamp } = current;
  const body = { values, note, unsure, stamp, codebook_version: setup.codebookVersion, ...more };
  const { data } = await outbox.deliver({ method: "PUT", url: urlOf(assignment), body });
  addNotice(data.notice);
  current.stored = data;
  // The server may have added another tab's note and flag. If these have been edited meanwhile, it does so again next time.
  if (current.note === note && current.unsure === unsure) {
    Object.assign(current, { note: data.note, unsure: data.unsure, stamp: data.stamp });
    if (data.note !== note.trim()) Object.assign($("note"), { value: data.note, hidden: false });
  } else if (data.note === note.trim() && data.unsure === unsure) current.stamp = data.stamp;
  return data;
}

async function save() {
  const seconds = secondsShown();
  $("status").textContent = "Saving…";
  $("notice").textContent = "";
  // Counting what is left is the one slow query, so it is asked for now and then.
  const data = await put(fields.values, { seconds, next: true, progress: ++saves % 50 === 0 });
  current.reason = "";
  fields.given = [];
  if (!data.late) count(current.assignment, seconds);
  progress = data.progress ?? progress;
  $("status").textContent = data.late ? "Kept, but not counted." : fields.many ? "Saved." : `Saved: ${fields.spell(data.values)}.`;
  const next = () => show(data.next, data.idle, data.mark);
  if (data.feedback) showFeedback(data.feedback, next);
  else await next();
}

/** A note or flag on a stored answer needs no new label. This holds up no key, and the next exchange waits for it. */
function saveRemarks() {
  if (busy) return;
  const edited = current;
  const work = async () => {
    if (current !== edited || !current?.stored.stamp || !hasNewRemarks(current)) return;
    await put(current.stored.values);
    $("status").textContent = "Note and flag saved.";
    showAnswer();
  };
  remarksSaved = remarksSaved.then(work).catch(showRefusal);
}

async function skip() {
  const { assignment: key, reason, note } = current;
  const { data } = await outbox.deliver({ method: "POST", url: `${urlOf(key)}skip/`, body: { reason, note, next: true, progress: true } });
  if (history.includes(key)) history.splice(history.indexOf(key), 1);
  current = null;
  setDraft(key, null);
  progress = data.progress;
  $("status").textContent = "Skipped.";
  $("notice").textContent = "";
  await show(data.next, data.idle, data.mark);
}

// What keys and buttons do

function choose(choice) {
  if (busy || !current || afterFeedback) return;
  const wasWhole = fields.whole;
  $("reading").focus();
  const finished = fields.choose(choice);
  showHint("");
  showAnswer();
  if (!finished || !fields.whole || fields.broken.length) return;
  if (current.doubled) showHint("A key was repeated quickly. Check the labels, then save.");
  // Someone revising one of many fields may want to change another too.
  else if (!fields.many || !wasWhole) exchange(save);
}

function noteDouble(counted) {
  if (busy || !current || afterFeedback) return;
  if (counted) current.doubled = true;
  else showHint("That key came twice, and counted once.");
}

function goBack() {
  if (busy) return;
  if (document.activeElement.matches(".typed")) $("reading").focus();
  if (current && !afterFeedback && fields.undo()) return showHint(""), showAnswer();
  saveRemarks();
  const here = history.indexOf(current?.assignment);
  const key = history[(here < 0 ? history.length : here) - 1];
  if (!key) return void ($("status").textContent = "There is no earlier answer to go back to.");
  exchange(async () => {
    await show(await askFor(key));
    $("status").textContent = "Change it, or go on.";
  });
}

function goOn() {
  if (afterFeedback) exchange(afterFeedback);
  else if (!fields.whole) goToNextField();
  else if (!fields.broken.length) exchange(save);
}

function goToNextField() {
  if (!fields.answered) return showHint(fields.need);
  $("reading").focus();
  fields.advance();
  showAnswer();
}

function openSkip() {
  $("skip").returnValue = "";
  $("skip-reason").value = current.reason;
  $("skip").showModal();
}

const whenIdle = (action) => () => current && !busy && action();
const actions = {
  back: goBack,
  retry: () => exchange(loadNext),
  flag: whenIdle(() => ((current.unsure = !current.unsure), showAnswer(), saveRemarks())),
  note: whenIdle(() => (($("note").hidden = false), $("note").focus())),
  skip: whenIdle(() => current.practice || openSkip()),
  raw: () => current && ((raw = !raw), showResponse()),
  guide: () => $("guide").showModal(),
  help: () => $("help").showModal(),
};
const step = (by) => whenIdle(() => (fields.step(by), showAnswer()));
const fieldKeys = { arrowleft: step(-1), arrowright: step(1) };

wireButtons(actions);
listen({
  choices: () => fields.choices,
  choose,
  box: () => (current && !busy && !afterFeedback ? fields.box : null),
  doubled: setup.several ? noteDouble : undefined,
  actions: {
    ...{ u: actions.back, backspace: actions.back, enter: whenIdle(goOn), f: actions.flag, n: actions.note },
    ...{ s: actions.skip, r: actions.raw, i: actions.guide, t: () => toggleTrace($("trace")), "?": actions.help },
    ...(setup.several ? fieldKeys : {}),
  },
});
pause.onIgnored = () => showHint("Too soon, so that was ignored.", 2500);

// These taps put something else under the finger, so a second one waits.
function onTap(selector, action) {
  document.querySelector(".panel").addEventListener("click", (event) => {
    const button = event.target.closest(selector);
    if (!button || pause.blocks(event)) return;
    action(button);
    if (!button.matches("[data-toggle]")) pause.start({ keys: false });
  });
}
onTap(".choice", choose);
onTap(".opener", (opener) => (fields.activate(opener.closest("[data-field]")), showAnswer(), $("reading").focus()));
onTap("[data-go-on]", whenIdle(goOn));
for (const form of document.querySelectorAll("dialog form")) form.addEventListener("submit", () => pause.start({ keys: false }));

$("fields").addEventListener("beforeinput", (event) => (busy || afterFeedback) && event.preventDefault());
$("fields").addEventListener("input", ({ target }) => {
  fields.type(target);
  showHint(target.ariaInvalid === "true" ? fields.need : "");
  showAnswer();
});
$("fields").addEventListener("keydown", (event) => {
  if (event.isComposing || event.repeat || !event.target.matches(".typed")) return;
  if (event.key === "Escape") $("reading").focus();
  if (event.key !== "Enter" || pause.blocks(event)) return;
  event.stopPropagation(); // the focus may leave the box, and the page would then take this Enter too
  whenIdle(goOn)();
});
$("note").addEventListener("keydown", (event) => {
  if (event.isComposing || !(event.key === "Escape" || (event.key === "Enter" && !event.shiftKey))) return;
  event.preventDefault();
  $("reading").focus();
});
$("note").addEventListener("input", () => ((current.note = $("note").value), showAnswer()));
$("note").addEventListener("blur", saveRemarks);
$("skip-reason").addEventListener("input", () => ((current.reason = $("skip-reason").value), keepDraft()));
$("skip").addEventListener("close", () => $("skip").returnValue && exchange(skip));
addEventListener("pagehide", keepDraft);

// Opening the desk

const quote = ({ note, reason }) => (note || reason ? ` You had written: ${[reason, note].filter(Boolean).join("\n")}` : "");

async function deliverWaiting() {
  for (const request of outbox.waiting()) {
    try {
      const { data } = await outbox.deliver({ ...request, body: { ...request.body, next: false, progress: true } });
      // Otherwise it was only a note or flag, and the draft may hold more.
      if ("seconds" in request.body || "reason" in request.body) setDraft(data.assignment, data.feedback && { resume: true, unread: true });
      progress = data.progress;
      if (data.values && !data.late && !history.includes(data.assignment)) history.push(data.assignment);
      $("status").textContent = data.late ? "Kept, but not counted." : "Your last answer is now saved.";
      addNotice(data.notice);
    } catch (error) {
      if (!(error instanceof Refused)) throw error;
      addNotice(`An answer kept from earlier ${error.kept ? "is still waiting" : "could not be saved"}. ${error.message}${quote(request.body)}`);
    }
  }
}

/** Goes back to unsaved words or unread feedback, if this tab has any. */
async function resume(next) {
  const [key, draft] = Object.entries(unfinished).findLast(([, each]) => each.resume) ?? [];
  if (!key || key === next[0]?.assignment) return show(...next);
  try {
    await show(await askFor(key));
    if (draft.unread && current?.feedback) showFeedback(current.feedback, loadNext);
  } catch (error) {
    if (!(error instanceof Refused)) throw error;
    addNotice(`The ${setup.noun} that you had open is gone.${quote(draft)}`);
    setDraft(key, null);
    await resume(next);
  }
}

exchange(async () => {
  addNotice(drafts.read(NOTICE));
  drafts.write(NOTICE, null);
  await deliverWaiting();
  await resume(await askNext());
});
