import { listen, pause, toggleTrace, wireButtons } from "./keys.js";

const $ = (id) => document.getElementById(id);
const sections = [...document.querySelectorAll("[data-field]")];
let active = 0; // which field the digits answer
let touched = 0; // which field a reason is for

function mark(index) {
  active = Math.min(Math.max(index, 0), sections.length - 1);
  sections.forEach((section, other) => section.classList.toggle("active", sections.length > 1 && other === active));
}

function moveTo(index) {
  mark(index);
  sections[active].open = true;
  sections[active].closest(".settled")?.setAttribute("open", "");
  sections[active].scrollIntoView({ block: "nearest" });
}

function choose(choice) {
  choice.querySelector("input").click();
  if (document.activeElement.matches(".typed")) $("reading").focus();
  if (!choice.matches("[data-toggle]") && sections[active + 1]?.open) moveTo(active + 1);
}

/** Toggles go together. Any other answer, typed or chosen, takes the place of the rest. */
function clearRivals({ target, currentTarget: section }) {
  if (!target.matches(".choice input, .typed")) return;
  const isToggle = (input) => !!input.closest("[data-toggle]");
  for (const other of section.querySelectorAll(".choice input, .typed")) {
    if (other === target || (isToggle(other) && isToggle(target))) continue;
    if (other.matches(".typed")) other.value = "";
    else other.checked = false;
  }
}

/** Enter goes on to the next dispute that has no decision, and saves once there is none. */
function goOn() {
  const isBlank = (section) => !section.querySelector(":checked") && !section.querySelector(".typed")?.value;
  const next = sections.findIndex((section, index) => index > active && section.matches("[data-disputed]") && isBlank(section));
  const unfinished = sections[active].querySelector("[data-toggle] :checked") || sections[active].querySelector(".typed")?.value;
  if (next < 0 || !unfinished) return $("ruling").requestSubmit();
  $("reading").focus();
  moveTo(next);
}

const actions = {
  raw() {
    for (const text of document.querySelectorAll("[data-raw], [data-rendered]")) text.hidden = !text.hidden;
    document.querySelector("[data-do=raw]").ariaPressed = !document.querySelector("[data-raw]").hidden;
  },
  guide: () => $("guide").showModal(),
};
const step = (by) => () => (moveTo(active + by), (touched = active));

wireButtons(actions);
listen({
  choices: () => [...sections[active].querySelectorAll(".choice")],
  choose,
  box: () => sections[active].querySelector(".typed[data-digits]"),
  actions: {
    r: actions.raw,
    i: actions.guide,
    n() {
      sections[touched].open = true;
      sections[touched].closest(".settled")?.setAttribute("open", "");
      sections[touched].querySelector(".reason").focus();
    },
    "=": () => sections[active].querySelector(".typed")?.focus(),
    t: () => toggleTrace($("trace")),
    q: () => $("queue").click(),
    enter: goOn,
    ...(sections.length > 1 ? { arrowleft: step(-1), arrowright: step(1) } : {}),
  },
});
sections.forEach((section, index) => {
  for (const type of ["click", "focusin"]) section.addEventListener(type, () => mark((touched = index)));
  section.querySelector(".choices").addEventListener("click", pause.blocks);
  section.addEventListener("input", clearRivals);
  section.addEventListener("keydown", (event) => {
    if (event.key === "Escape") $("reading").focus();
    if (event.key !== "Enter" || !event.target.matches(".typed") || event.repeat) return;
    event.preventDefault();
    event.stopPropagation();
    goOn();
  });
});
$("ruling").addEventListener("submit", (event) => {
  if (pause.blocks(event)) return;
  $("offline").hidden = navigator.onLine;
  if (navigator.onLine) pause.start(); // a second press must not change what is on its way
  else event.preventDefault();
});
if (sections.length > 1) moveTo(0);
$("reading").focus();
pause.start();
