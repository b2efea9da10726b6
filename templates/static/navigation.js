// The More menu opens by itself. This closes it on Escape, or when a click or the focus goes elsewhere.

const more = document.querySelector("details.overflow");
for (const type of more ? ["click", "focusin"] : []) {
  document.addEventListener(type, (event) => (more.open &&= more.contains(event.target)));
}
document.addEventListener("keydown", (event) => {
  if (event.key !== "Escape" || !more?.open) return;
  more.open = false;
  more.querySelector("summary").focus();
});
