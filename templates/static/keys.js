// One key press means one action: never a held key, a browser shortcut, typing, or an input method at work.

// A number has no letters, so in its box they stay shortcuts.
function isTyping(event) {
  if (event.target.matches(".typed") && /^[a-z?]$/i.test(event.key) && !event.isComposing) return false;
  return event.isComposing || event.keyCode === 229 || event.target.matches("textarea, select, input:not([type=radio], [type=checkbox])");
}

// AZERTY's top row gives letters and signs unshifted, so it is read by position.
// The number pad is read by what it types: without Num Lock it scrolls.
function digitOf(event) {
  if (/^[0-9]$/.test(event.key)) return event.key;
  return event.shiftKey ? undefined : /^Digit([0-9])$/.exec(event.code)?.[1];
}

// On a keyboard with another alphabet, letters are read by position too.
function nameOf(event) {
  const foreign = /^[^\x20-\x7e]$/.test(event.key) && /^Key[A-Z]$/.test(event.code);
  return (foreign ? event.code.slice(3) : event.key).toLowerCase();
}

// An arrow that a choice shows stands for its digit, except where it selects text or scrolls sideways.
function digitOfArrow(event, choices) {
  if (!event.key.startsWith("Arrow") || event.shiftKey || event.target.scrollWidth > event.target.clientWidth) return undefined;
  return choices().find((choice) => choice.querySelector(`[data-arrow=${nameOf(event)}]`))?.dataset.keys;
}

const PAUSE_MS = 500;
const DOUBLE_MS = 300; // one key twice within this is a double press
const RUN_MS = 400; // keys this close together were typed without looking
const pausedUntil = { keys: 0, taps: 0 };
let resume;
// When the press that will end in a click began. A finger may stay down while a key is pressed, so each has its own.
const pressedAt = {};
for (const [by, start, ...ends] of [["pointer", "pointerdown", "click", "pointercancel"], ["key", "keydown", "keyup"]]) {
  addEventListener(start, (event) => event.repeat || (pressedAt[by] = event.timeStamp), true);
  const forget = (ended) => pressedAt[by] === ended && delete pressedAt[by];
  for (const end of ends) addEventListener(end, () => setTimeout(forget, 0, pressedAt[by]), true);
}
const findStart = (event) => (event.type === "keydown" ? undefined : (pressedAt.key ?? pressedAt.pointer)) ?? event.timeStamp;

/** The half second after a response appears, in which a press was meant for the one before. `listen` obeys it. */
export const pause = {
  /** The body has the class `paused` meanwhile. Where only the layout has changed, `keys` may go on. */
  start({ keys = true } = {}) {
    pausedUntil.taps = performance.now() + PAUSE_MS;
    if (keys) pausedUntil.keys = pausedUntil.taps;
    document.body.classList.add("paused");
    clearTimeout(resume);
    resume = setTimeout(() => document.body.classList.remove("paused"), PAUSE_MS + 1);
  },
  /** Cancels a key press, click or submission that began before the pause was over, and says whether it did. */
  blocks(event) {
    if (findStart(event) >= pausedUntil[event.type === "click" ? "taps" : "keys"]) return false;
    event.preventDefault();
    pause.onIgnored();
    return true;
  },
  onIgnored() {},
};

/**
 * `choices()` gives the elements, each with `data-keys`, that digits choose among now. Where 0 is a number, X is a key too.
 * `box()` gives the input that digits start typing in instead, if there is one.
 * Give `doubled(counted)` where a second press would answer the next field. That press is then left out,
 * unless typing goes straight on, as it does for someone who knows the fields by heart.
 */
export function listen({ choices, choose, box, actions, doubled }) {
  let typed = "";
  let forget;
  let last = {}; // the digit before: when it came, and what became of it
  // While half of a two-digit key is typed, the labels that it cannot lead to fade.
  const remember = (digits) => {
    typed = digits;
    for (const choice of choices()) choice.classList.toggle("faded", !choice.dataset.keys.startsWith(typed));
  };
  const type = (digit) => {
    if (box() && digit !== "X") return void append(box(), digit);
    clearTimeout(forget);
    remember(typed + digit);
    const candidates = choices().filter((choice) => choice.dataset.keys.startsWith(typed));
    const exact = candidates.find((choice) => choice.dataset.keys === typed);
    if (exact || !candidates.length) remember("");
    else forget = setTimeout(() => remember(""), 3000);
    if (exact) choose(exact);
    return !!exact;
  };
  const press = (digit, event) => {
    const gap = event.timeStamp - last.at;
    const before = gap < RUN_MS ? last : {};
    if (typed && last.at < pausedUntil.keys) remember("");
    last = { digit, at: event.timeStamp };
    if (pause.blocks(event)) return void (last.ignored = true);
    // The rest of what began in the pause would land on the wrong field, or make half of the wrong key.
    if (before.ignored && (doubled || box() || choices()[0].dataset.keys.length > 1)) return (last.ignored = true), pause.onIgnored();
    if (doubled && before.chose && !before.run && digit === before.digit && gap < DOUBLE_MS) return (last.held = true), doubled(false);
    if (before.held) doubled(true), type(before.digit);
    last.run = before.run || before.held;
    last.chose = type(digit);
  };
  document.addEventListener("keydown", (event) => {
    if (event.repeat && ["Enter", " "].includes(event.key) && event.target.matches("button")) event.preventDefault();
    if (event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
    if (isTyping(event) || document.querySelector("dialog[open]")) return;
    if (event.key === "Enter" && event.target.matches("button, a, summary")) return;
    const sign = box() && /^[-.]$/.test(event.key) ? event.key : undefined;
    const digit = digitOf(event) ?? digitOfArrow(event, choices) ?? sign ?? (nameOf(event) === "x" ? "X" : undefined);
    const action = actions[nameOf(event)];
    if (digit === undefined && !action) return;
    event.preventDefault();
    if (digit !== undefined) return press(digit, event);
    if (event.key === "Enter" && pause.blocks(event)) return;
    last = {};
    remember("");
    action();
  });
}

function append(box, character) {
  box.value = (box === document.activeElement ? box.value : "") + character;
  box.focus();
  box.dispatchEvent(new Event("input", { bubbles: true }));
}

export function wireButtons(actions) {
  for (const button of document.querySelectorAll("[data-do]")) {
    button.addEventListener("click", () => actions[button.dataset.do]());
  }
}

export function toggleTrace(details) {
  details.open = !details.open;
  if (details.open) details.scrollIntoView();
}

/** Unfinished work, kept for this tab across a reload or a new sign-in. Storage may be switched off. */
export const drafts = {
  read(key) {
    try {
      return JSON.parse(sessionStorage.getItem(`adjudica:${key}`));
    } catch {
      return null;
    }
  },
  write(key, draft) {
    try {
      if (draft) sessionStorage.setItem(`adjudica:${key}`, JSON.stringify(draft));
      else sessionStorage.removeItem(`adjudica:${key}`);
    } catch {}
  },
};
