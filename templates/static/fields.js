// The desk's fields: the labels chosen so far, which field is next, and the rules that they break.

const $ = (id) => document.getElementById(id);
const keyOf = (section) => section.dataset.field;
const sectionsIn = (parent) => [...parent.querySelectorAll("[data-field]")];
const known = new Map(sectionsIn(document).map((section) => [keyOf(section), section]));
const choicesOf = (section) => [...section.querySelectorAll(".choice")];
const isToggle = (choice) => "toggle" in choice.dataset;
const partsOf = (section, code) => (code === undefined ? [] : choicesOf(section).some(isToggle) ? code.split(";") : [code]);
const titleOf = (section, code) =>
  partsOf(section, code)
    .map((part) => choicesOf(section).find((choice) => choice.dataset.code === part)?.querySelector("b").textContent ?? part)
    .join(", ");

/** An item's own criterion: the page's blank one, with this text. */
function makeCriterion({ field, text }) {
  const [section] = sectionsIn($("criterion").content.cloneNode(true));
  section.dataset.field = field;
  section.firstElementChild.id = `field-${field}`;
  section.setAttribute("aria-labelledby", `field-${field}`);
  section.querySelector(".opener span").textContent = text;
  return section;
}

/** The number in a box, or undefined if it holds none that is in range. Some phones have only a decimal comma. */
function readNumber({ value, dataset }) {
  const text = value.trim().replace(/,(?=\d\d?$)/, ".");
  const fits = /^-?(\d+\.?\d*|\.\d+)$/.test(text) && +text >= +dataset.lowest && +text <= +dataset.highest;
  return fits ? String(+text) : undefined;
}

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

  /** They replace those of the response before. */
  setCriteria(criteria) {
    for (const criterion of criteria) known.set(criterion.field, makeCriterion(criterion));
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
    const criteria = sections.filter((section) => section.matches(".criterion"));
    criteria.forEach((section, index) => (section.firstElementChild.dataset.place = `${index + 1} of ${criteria.length}`));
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

  /** Where the active field's number is typed, if it is. */
  get box() {
    return this.#sections[this.#active]?.querySelector(".typed");
  }

  /** Whether the active field has an answer. */
  get answered() {
    return !this.#unanswered.includes(this.#sections[this.#active]);
  }

  /** What the active field lacks, in words. */
  get need() {
    if (this.box) return `Type ${this.box.placeholder.toLowerCase()}.`;
    return this.choices.some(isToggle) ? "Choose all that apply, or “None of these”." : "This one has no answer yet.";
  }

  get #unanswered() {
    return this.#sections.filter((section) => !Object.hasOwn(this.values, keyOf(section)));
  }

  /** Labels in words, leaving out those that `except` shares. */
  spell(values, except = {}, joint = "; ") {
    const named = (section) => (this.many ? `${section.querySelector(".opener span").textContent}: ` : "");
    const listed = this.#sections.filter((section) => Object.hasOwn(values, keyOf(section)) && values[keyOf(section)] !== except[keyOf(section)]);
    return listed.map((section) => named(section) + titleOf(section, values[keyOf(section)])).join(joint);
  }

  /** Says whether that finishes the field. A toggle does not, and with the last one off the field has no answer. */
  choose(choice) {
    const section = choice.closest("[data-field]");
    const before = partsOf(section, this.values[keyOf(section)]);
    const isOn = (other) => isToggle(other) && before.includes(other.dataset.code) !== (other === choice);
    const chosen = isToggle(choice) ? choicesOf(section).filter(isOn) : [choice];
    this.#set(section, chosen.map(({ dataset }) => dataset.code).join(";") || undefined);
    if (isToggle(choice)) this.activate(section);
    else this.advance(section);
    return !isToggle(choice);
  }

  /** The answer follows the box, so what is saved is what shows. One number is one step to undo. */
  type(box) {
    const section = box.closest("[data-field]");
    const again = this.given.at(-1)?.[0] === keyOf(section);
    this.#set(section, readNumber(box));
    if (again) this.given.pop();
    this.activate(section);
  }

  #set(section, code) {
    const key = keyOf(section);
    this.given.push([key, Object.hasOwn(this.values, key) ? this.values[key] : null]);
    if (code === undefined) delete this.values[key];
    else this.values[key] = code;
  }

  /** To the next field that has no answer. */
  advance(from = this.#sections[this.#active]) {
    const here = this.#sections.indexOf(from);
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
      const code = Object.hasOwn(this.values, keyOf(section)) ? this.values[keyOf(section)] : undefined;
      const parts = partsOf(section, code);
      section.dataset.answer = code ?? "";
      section.classList.toggle("active", other === this.#active);
      section.classList.toggle("broken", marked.has(keyOf(section)));
      for (const choice of choicesOf(section)) choice.ariaPressed = parts.includes(choice.dataset.code);
      const box = section.querySelector(".typed");
      if (box && box !== document.activeElement) box.value = code === "NO_ANSWER" ? "" : (code ?? "");
      if (box) box.ariaInvalid = /\d/.test(box.value) && code === undefined;
      const [badge, title] = [section.querySelector(".opener .badge"), titleOf(section, code)];
      if (badge) Object.assign(badge, { hidden: !title, title, textContent: title });
    });
    $("rule").hidden = !broken.length;
    $("rule").textContent = broken.map((rule) => rule.words).join("\n");
    if (this.#sections[this.#active].matches(".criterion")) this.#centre();
    else if (this.many) {
      this.#sections[this.#active].scrollIntoView({ block: "nearest" });
      this.#sections[this.#active].firstElementChild.scrollIntoView({ block: "nearest" });
      const first = this.#sections.findIndex((section) => marked.has(keyOf(section)));
      if (first >= 0 && first < this.#active) this.#sections[first].scrollIntoView({ block: "nearest" });
    }
    requestAnimationFrame(showMore); // measuring now would hold up the save
  }

  /** So that the last answer and the next criterion both show. On a phone, one criterion fills the list. */
  #centre() {
    const [list, section] = [$("fields"), this.#sections[this.#active]];
    const spare = Math.max(list.clientHeight - section.offsetHeight, 0);
    list.scrollTop = section.offsetTop - spare / 2;
  }
}

// A phone draws no scroll bar, so a list that goes on says so.
function showMore() {
  const list = $("fields");
  const edge = list.getBoundingClientRect().bottom + 2;
  const choices = [...list.querySelectorAll(".active .choice")];
  const below = choices.filter((choice) => choice.getBoundingClientRect().bottom > edge).length;
  // A long criterion goes on behind its buttons.
  const [text, buttons] = [...(list.querySelector(".criterion.active")?.children ?? [])].map((part) => part.getBoundingClientRect());
  const covered = text && text.top < edge && text.bottom > buttons.top + 8;
  $("more").hidden = !below && !covered;
  $("more").textContent = covered ? "Read on ↓" : `${below} more ↓`;
}

$("fields").addEventListener("scroll", showMore);
new ResizeObserver(showMore).observe($("fields"));
$("more").addEventListener("click", () => {
  const list = $("fields");
  const criterion = list.querySelector(".criterion.active");
  const rest = criterion && criterion.getBoundingClientRect().bottom - list.getBoundingClientRect().bottom;
  list.scrollBy({ top: criterion ? Math.min(rest, list.clientHeight * 0.6) : list.clientHeight * 0.8 });
});
