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
  sections[active].scrollIntoView({ block: "nearest" });
}

function choose(choice) {
  choice.querySelector("input").click();
  if (sections[active + 1]?.open) moveTo(active + 1);
}

const actions = {
  raw() {
    $("raw").hidden = !$("raw").hidden;
    $("response").hidden = !$("raw").hidden;
    document.querySelector("[data-do=raw]").ariaPressed = !$("raw").hidden;
  },
  guide: () => $("guide").showModal(),
};
const step = (by) => () => (moveTo(active + by), (touched = active));

wireButtons(actions);
listen({
  choices: () => [...sections[active].querySelectorAll(".choice")],
  choose,
  actions: {
    r: actions.raw,
    i: actions.guide,
    n() {
      sections[touched].open = true;
      sections[touched].querySelector(".reason").focus();
    },
    t: () => toggleTrace($("trace")),
    q: () => $("queue").click(),
    enter: () => $("ruling").requestSubmit(),
    ...(sections.length > 1 ? { arrowleft: step(-1), arrowright: step(1) } : {}),
  },
});
sections.forEach((section, index) => {
  for (const type of ["click", "focusin"]) section.addEventListener(type, () => mark((touched = index)));
  section.querySelector(".choices").addEventListener("click", pause.blocks);
  section.querySelector(".reason").addEventListener("keydown", (event) => event.key === "Escape" && $("reading").focus());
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
