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
document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm ?? event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

// Picking a file says that it is the one to use.
for (const form of document.querySelectorAll("form[data-file-ticks]")) {
  form.elements.file.addEventListener("change", () => (form.querySelector(form.dataset.fileTicks).checked = true));
}
