// The desk's fields: the labels chosen so far, which field is next, and the rules that they break.

const $ = (id) => document.getElementById(id);
const keyOf = (section) => section.dataset.field;
const sectionsIn = (parent) => [...parent.querySelectorAll("[data-field]")];
const known = new Map(sectionsIn(document).map((section) => [keyOf(section), section]));
const choicesOf = (section) => [...section.querySelectorAll(".choice")];
const titleOf = (section, code) => choicesOf(section).find((c) => c.dataset.code === code)?.querySelector("b").textContent ?? code;

// As `Rule.is_broken_by`, which has the last word.
function isBroken({ keys, when, unless, then, exactly }, values) {
  if (keys.some((key) => !Object.hasOwn(values, key) || values[key] === "NO_ANSWER")) return false;
  const holds = ([key, codes]) => codes.includes(values[key]);
  const applies = Object.keys(when).length ? Object.entries(when).some(holds) : !Object.entries(unless).some(holds);
  const follows = Object.entries(then).every(holds);
  return exactly ? applies !== follows : applies && !follows;
}

export class Fields {
  #sections = [...known.values()]; // those that apply to the response on screen
  #active = 0; // which of them the digits answer
  values = {};
  given = []; // each answer in turn, with the label that it replaced

  constructor(rules) {
    this.rules = rules;
  }

  /** Those of the keys whose fields have yet to be fetched and given to `add`. */
  lacking(keys) {
    return keys.filter((key) => !known.has(key));
  }

  add(html) {
    const { content } = Object.assign(document.createElement("template"), { innerHTML: html });
    for (const section of sectionsIn(content)) known.set(keyOf(section), section);
  }

  open(keys, values, given = []) {
    const sections = keys.map((key) => known.get(key));
    if (sections.length !== this.#sections.length || sections.some((section, index) => section !== this.#sections[index])) {
      $("fields").replaceChildren($("feedback"), ...sections);
    }
    this.#sections = sections;
    Object.assign(this, { values: { ...values }, given });
    $("fields").scrollTop = 0;
    this.#moveTo(Math.max(0, this.#sections.indexOf(this.#unanswered[0])));
  }

  get many() {
    return this.#sections.length > 1;
  }

  get whole() {
    return !this.#unanswered.length;
  }

  get broken() {
    return this.rules.filter((rule) => isBroken(rule, this.values));
  }

  get choices() {
    return choicesOf(this.#sections[this.#active]);
  }

  get #unanswered() {
    return this.#sections.filter((section) => !Object.hasOwn(this.values, keyOf(section)));
  }

  /** Labels in words, leaving out those that `except` shares. */
  spell(values, except = {}) {
    const named = (section) => (this.many ? `${section.querySelector(".opener span").textContent}: ` : "");
    const listed = this.#sections.filter((section) => Object.hasOwn(values, keyOf(section)) && values[keyOf(section)] !== except[keyOf(section)]);
    return listed.map((section) => named(section) + titleOf(section, values[keyOf(section)])).join("; ");
  }

  /** `control` is a label's button, or the box of a field that takes typed answers. */
  choose(control) {
    const section = control.closest("[data-field]");
    const [key, here] = [keyOf(section), this.#sections.indexOf(section)];
    this.given.push([key, Object.hasOwn(this.values, key) ? this.values[key] : null]);
    this.values[key] = control.dataset.code ?? control.value.trim();
    const open = this.#unanswered.map((other) => this.#sections.indexOf(other));
    this.#moveTo(open.find((index) => index > here) ?? open[0] ?? here);
  }

  /** Takes back the last answer given, and says whether there was one. */
  undo() {
    if (!this.given.length) return false;
    const [key, before] = this.given.pop();
    if (before === null) delete this.values[key];
    else this.values[key] = before;
    this.#moveTo(this.#sections.findIndex((section) => keyOf(section) === key));
    return true;
  }

  step(by) {
    this.#moveTo(this.#active + by);
  }

  activate(section) {
    this.#moveTo(this.#sections.indexOf(section));
  }

  #moveTo(index) {
    this.#active = Math.min(Math.max(index, 0), this.#sections.length - 1);
    const { broken } = this;
    const marked = new Set(broken.flatMap((rule) => rule.keys));
    this.#sections.forEach((section, other) => {
      const code = this.values[keyOf(section)];
      section.classList.toggle("active", other === this.#active);
      section.classList.toggle("broken", marked.has(keyOf(section)));
      for (const choice of choicesOf(section)) choice.ariaPressed = choice.dataset.code === code;
      const box = section.querySelector(".typed");
      if (box) box.value = choicesOf(section).some((choice) => choice.dataset.code === code) ? "" : (code ?? "");
      const [badge, title] = [section.querySelector(".opener .badge"), titleOf(section, code) ?? ""];
      if (badge) Object.assign(badge, { hidden: !title, title, textContent: title });
    });
    $("rule").hidden = !broken.length;
    $("rule").textContent = broken.map((rule) => rule.words).join("\n");
    if (this.many) {
      this.#sections[this.#active].scrollIntoView({ block: "nearest" });
      this.#sections[this.#active].firstElementChild.scrollIntoView({ block: "nearest" });
      const first = this.#sections.findIndex((section) => marked.has(keyOf(section)));
      if (first >= 0 && first < this.#active) this.#sections[first].scrollIntoView({ block: "nearest" });
    }
    showMore();
  }
}

// A phone draws no scroll bar, so a list that goes on says so.
function showMore() {
  const list = $("fields");
  const edge = list.getBoundingClientRect().bottom + 2;
  const choices = [...list.querySelectorAll(".active .choice")];
  const below = choices.filter((choice) => choice.getBoundingClientRect().bottom > edge).length;
  $("more").hidden = !below;
  $("more").textContent = `${below} more ↓`;
}

$("fields").addEventListener("scroll", showMore);
new ResizeObserver(showMore).observe($("fields"));
$("more").addEventListener("click", () => $("fields").scrollBy({ top: $("fields").clientHeight * 0.8 }));
