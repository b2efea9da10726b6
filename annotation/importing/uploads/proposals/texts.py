"""Which columns hold what coders will read: the prompt, the responses, and any reference answer or source."""

import re
from collections import defaultdict

from annotation.importing.options import ATTRIBUTE, CODER_LABELS, PANEL, REFERENCE, ROLES, SIDES
from annotation.importing.uploads.proposals.kinds import LABEL, PAIR, RUBRIC
from annotation.importing.uploads.proposals.profile import Profile, count_keys, decides, naming
from annotation.importing.uploads.proposals.raters import JUDGING, guess_whose, is_named
from annotation.matching import fold_name
from annotation.messages import Message, Option
from annotation.text import join_words

_REFERENCE = re.compile(
    r"(?:reference|ground_truth|gold(?:en)?|expected|target|ideal|gt)(?:_(?:answer|output|response|summary|text))?s?"
    r"|(?:correct|true|best|ref)_answers?|answers?|solution"
)
_SOURCE = re.compile(r"(?:source_|retrieved_)?(?:source|context|document|article|passage|evidence|text)s?")
_CONTEXT = re.compile("context|passage|document|article")
_ANSWER = re.compile(
    r"(?:(?:model|llm|system|generated|predicted|candidate)_)?(?:answer|output|prediction|pred|summary|translation)"
)
_ASKED = re.compile(r"^(?:(?:user|patient|customer)_message|problem|article|document|source_text)$")
_WIDE = re.compile(r"(.+)([ _.-](?:answer|output|response|completion))", re.IGNORECASE)
_OF_A_SIDE = {"response": "response|answer|output|completion|summary|text", "system": "system|model|generator"}
_EXPLAINING = naming(r"reason\w* rationale explanation comments? notes? feedback critique")
_FEW_VALUES, _SHORTEST_SOURCE = 12, 80


def find_sides(names: list[str]) -> dict[str, str]:
    """By role, columns such as `output_1` and `output_2`."""
    folded = {fold_name(name): name for name in names}
    found: dict[str, str] = {}
    for role, stems in _OF_A_SIDE.items():
        for first in folded:
            named = re.fullmatch(rf"((?:{stems})_?)(a|1)", first)
            if named and (second := folded.get(named[1] + {"a": "b", "1": "2"}[named[2]])):
                found |= {f"{role}_a": folded[first], f"{role}_b": second}
    return found


def propose_texts(profile: Profile, kind: str) -> None:
    """From the first rows, before the files are read through."""
    layout = profile.layout
    names = layout.table.columns
    words, chosen = list(map(fold_name, names)), {fold_name(choice.column) for choice in profile.chosen}
    barred = layout.used | {
        index
        for index, name in enumerate(words)
        if name in chosen or JUDGING.search(name) or _EXPLAINING.search(name) or _REFERENCE.fullmatch(name)
    }
    sides = find_sides(names) if kind == PAIR else {}
    for role, name in sides.items():
        if not profile.has(role):
            profile.choose(name, role)
    if sides or layout.has_sides:
        for role in (f"system{side}" for side in SIDES):
            for choices in profile.choices if not (profile.has(role) or role in sides) else ():
                choices.constants[role] = f"side{role[-2:]}"
    elif not profile.has("response"):
        found = layout.advisor.find_text("response", barred)
        # An answer may be a bare number. A column `answer` is the reference only where another has the responses.
        plain = [names[i] for i, name in enumerate(words) if _ANSWER.fullmatch(name) and name not in chosen]
        if name := found.name if found else min(plain, key=lambda name: fold_name(name) == "answer", default=""):
            profile.choose(name, "response")
            barred |= {found.index if found else names.index(name)}
    if not profile.has("prompt"):
        found = layout.advisor.find_text("prompt", barred)
        plain = [name for index, name in enumerate(names) if _ASKED.search(words[index]) and index not in barred]
        prose = [each.name for each in layout.advisor.candidates if each.name in plain and " " in "".join(each.texts)]
        for name in [found.name] if found else prose[:1]:
            profile.choose(name, "prompt")


def propose_panels(profile: Profile, kind: str) -> None:
    """Never where it could give gold away, or differs by system."""
    free = [column for column in profile.free if not column.source.path]
    items = profile.roles.get("item", [])
    references = [column for column in free if _REFERENCE.fullmatch(column.words) and kind not in (LABEL, RUBRIC)]
    # A few values that keep coming back are labels, which coders must not see.
    varied = [each for each in free if count_keys([each]) > min(_FEW_VALUES, count_keys(items) / 2)]
    references = [each for each in references if each in varied]
    sure = [each for each in varied if _CONTEXT.search(each.words)]  # a short `source` may be a dataset's name
    sources = [c for c in free if _SOURCE.fullmatch(c.words) and (c.longest >= _SHORTEST_SOURCE or c in sure)]
    references = [] if profile.layout.inherited else sorted(references, key=lambda each: each.words == "answer")[:1]
    for column in (*references, *sources) if items else ():
        if decides(items, [column]):
            profile.choose(column.name, REFERENCE if column in references else PANEL)
        else:
            profile.notes.append(f"{column.name!r} differs between one item's responses, so coders will not see it.")
    for column in profile.free:
        if column.source.index in {each.index for each in profile.layout.roles.get("gold", ())}:
            profile.choose(column.name, ATTRIBUTE)
    hidden = [each for each in free if each in profile.free and each not in (*references, *sources)]
    hidden = [each for each in hidden if each.longest >= _SHORTEST_SOURCE or _SOURCE.fullmatch(each.words)]
    hidden = [each for each in hidden if not (is_named(each.words) or _EXPLAINING.search(each.words))]
    if names := [repr(each.name) for each in hidden if isinstance(each.first, str) and decides(items, [each])]:
        remedy = Option("give --column panel=COL", "set it to “Shown to coders” under “Correct the columns”")
        cause = f"Coders will not see {join_words(names)}. To show a column that gives no verdict away, "
        profile.notes.append(Message(cause, remedy, "."))


def find_wide(names: list[str]) -> str:
    """`*_answer`, where each system has a column such as `elm_answer`, and another such as `elm_correct` beside it."""
    words = list(map(fold_name, names))
    if not {*ROLES["system"], *ROLES["response"]}.isdisjoint(words):
        return ""
    stems: dict[str, list[str]] = defaultdict(list)
    for found in filter(None, map(_WIDE.fullmatch, names)):
        stem = fold_name(found[1])
        is_other = (
            _REFERENCE.fullmatch(fold_name(found[0])) or JUDGING.search(stem) or guess_whose(stem) == CODER_LABELS
        )
        stems[found[2]].append("" if is_other or sum(word.startswith(f"{stem}_") for word in words) < 2 else stem)
    return next((f"*{ending}" for ending, own in stems.items() if len(own) > 1 and all(own)), "")
