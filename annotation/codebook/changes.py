"""What differs between two codebooks, in words: by keys and codes in a terminal, by the names on screen on a page."""

from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from annotation.codebook.fields import Field, Part
from annotation.codebook.multiple import MultipleField
from annotation.codebook.number import NumberField, spell_number
from annotation.codebook.rubric import CriterionField
from annotation.codebook.schema import Codebook
from annotation.messages import Message, Option
from annotation.text import join_words

_RANGE = "any number from "
Titles = Mapping[str, str]
"""By key or code, in the codebook's order."""


class Change(NamedTuple):
    words: Message
    kind: Literal["addition", "alteration", "incidental"] = "incidental"
    """An addition is of labels to a field. An alteration changes what is asked, or what a label means."""


def list_changes(old: Codebook, new: Codebook) -> list[Change]:
    return [
        *_compare_fields(old, new),
        *_compare_rubrics(old, new),
        *_compare_panels(old, new),
        *_compare_rest(old, new),
    ]


def _compare_fields(old: Codebook, new: Codebook) -> Iterator[Change]:
    before, after = ({field.key: field.title for field in _list_own(codebook)} for codebook in (old, new))
    for verb, own, other in (("Added", after, before), ("Removed", before, after)):
        if names := _name_extra("field", own, other):
            yield Change(Message(f"{verb} ", names, "."), "alteration")
    if old.primary.key != new.primary.key and not (old.primary.derived and new.primary.derived):
        yield Change(Message("The scored field is now ", _name(new.primary), ", in place of ", _name(old.primary), "."))
    elif _is_reordered(before, after):
        yield Change(Message("The fields are in another order."))
    for field in _list_own(new):
        if (earlier := old.find_field(field.key)) and earlier != field:
            yield from _compare_labels(earlier, field)
            yield from _compare_field(earlier, field)


def _list_own(codebook: Codebook) -> list[Field]:
    return [field for field in codebook.fields if not isinstance(field, CriterionField)]


def _compare_labels(old: Field, new: Field) -> Iterator[Change]:
    before, after = ({label.code: label.title for label in field.labels} for field in (old, new))
    field, ordered = _name(new), new.scale == "ordinal"
    placed = {label.code: label.title for label in new.labels if not label.off_scale}
    if added := _name_extra("label", after, before, "“{}”"):
        order = (" The scale is now ", _spell_all(placed, " < "), ".") * ordered
        harm = _explain_harm(old, new)
        yield Change(Message("Added ", added, " to ", field, ".", *order, harm), "alteration" if harm else "addition")
    if removed := _name_extra("label", before, after, "“{}”"):
        yield Change(Message("Removed ", removed, " from ", field, "."), "alteration")
    if _is_reordered(before, after):
        words = Message("Moved labels of ", field, ": ", _spell_all(before), " is now ", _spell_all(after), ".")
        yield Change(words, "alteration" if ordered and _is_reordered(before, placed) else "incidental")
    earlier = {label.code: label for label in old.labels}
    for label in new.labels:
        was, by_code = earlier.get(label.code, label), f"the label “{label.code}”"
        which = Message(Option(by_code, f"the label “{label.title}”"), " of ", field)
        if was.name != label.name:
            renaming = f" from “{was.title}” to “{label.title}”."
            yield Change(Message("Renamed ", Option(by_code, "a label"), " of ", field, renaming), "alteration")
        if was.definition != label.definition:
            yield Change(Message("Reworded the definition of ", which, "."), "alteration")
        if was.off_scale != label.off_scale:
            move = ("Took ", which, " off the scale.") if label.off_scale else ("Put ", which, " on the scale.")
            yield Change(Message(*move), "alteration")
        if was.aliases != label.aliases:
            yield Change(Message("Changed the other spellings of ", which, "."))


def _explain_harm(old: Field, new: Field) -> str:
    """Why answers from before a label was added would be misread beside later ones. Empty if they need not be."""
    if isinstance(old, MultipleField) and isinstance(new, MultipleField):
        return " An earlier answer would wrongly read as saying that a new label does not apply."
    if isinstance(old, NumberField) and isinstance(new, NumberField) and old.span != new.span:
        return " That moves an end of the scale, so earlier numbers would not mean the same."
    return ""


def _describe_kind(field: Field) -> str:
    if isinstance(field, NumberField):
        return _RANGE + " to ".join(map(spell_number, field.span)) if field.range else "a listed number"
    return "several labels at once" if isinstance(field, MultipleField) else "one label"


def _describe_tolerance(field: Field) -> str:
    tolerance = field.tolerance if isinstance(field, NumberField) else None
    return "none" if tolerance is None else spell_number(tolerance)


def _compare_field(old: Field, new: Field) -> Iterator[Change]:
    field = _name(new)
    if old.scale != new.scale:
        yield Change(Message("The scale of ", field, f" is now {new.scale}, in place of {old.scale}."), "alteration")
    if old.only != new.only:
        yield Change(Message("Changed which items ", field, " applies to."), "alteration")
    if (was := _describe_kind(old)) != (now := _describe_kind(new)):
        was = was.removeprefix(_RANGE) if now.startswith(_RANGE) else was
        yield Change(Message("The answer to ", field, f" is now {now}, in place of {was}."), "alteration")
    if isinstance(new, NumberField) and (was := _describe_tolerance(old)) != (now := _describe_tolerance(new)):
        effect = "No spread between coders is" if new.tolerance is None else "A wider spread between coders is"
        yield Change(Message("The tolerance of ", field, f" is now {now}, in place of {was}. {effect} a dispute."))
    names = {"name": "question", "definition": "hint", "stated": "`stated`", "weight": "weight"}
    if differing := _list_differing(old, new, names | {"critical": "`critical` mark"}):
        yield Change(Message(f"Changed the {differing} of ", field, "."))


def _compare_rubrics(old: Codebook, new: Codebook) -> Iterator[Change]:
    if old.rubric and new.rubric:
        if differing := _list_differing(old.rubric, new.rubric, {name: name for name in ("key", "name", "definition")}):
            yield Change(Message(f"Changed the {differing} of the rubric’s score."))
    elif old.rubric or new.rubric:
        words = "Added a rubric: raters grade" if new.rubric else "Removed the rubric: raters no longer grade"
        yield Change(Message(f"{words} each item’s own criteria."), "alteration")


def _compare_panels(old: Codebook, new: Codebook) -> Iterator[Change]:
    before, after = ({panel.attribute: panel.title for panel in each.panels} for each in (old, new))
    for verb, own, other in (("now", after, before), ("no longer", before, after)):
        if names := _name_extra("panel", own, other):
            yield Change(Message(f"Raters {verb} see ", names, "."), "alteration")
    for attribute, title in after.items():
        if before.get(attribute, title) != title:
            yield Change(Message(f"Renamed the panel “{before[attribute]}” to “{title}”."))
    if _is_reordered(before, after):
        yield Change(Message("The panels are in another order."))


def _compare_rest(old: Codebook, new: Codebook) -> Iterator[Change]:
    if old.subject != new.subject:
        yield Change(Message(f"Raters now code the {new.subject}, in place of the {old.subject}."), "alteration")
    if old.instructions != new.instructions:
        yield Change(Message("Reworded the instructions."))
    if differing := _list_differing(old, new, {"name": "name", "report_by": "`report_by`", "trace": "`trace`"}):
        yield Change(Message(f"Changed the codebook’s {differing}."))
    for verb, one, other in (("Added", new, old), ("Removed", old, new)):
        yield from (Change(f"{verb} a rule: " + r.describe(one.field)) for r in one.rules if r not in other.rules)
    for noun in ("rate", "measure", "grouping"):
        was, now = ({part.key: part for part in getattr(each, f"{noun}s")} for each in (old, new))
        before, after = ({key: part.title for key, part in parts.items()} for parts in (was, now))
        changed = {key: after[key] for key in now if was.get(key, now[key]) != now[key]}
        for verb, own, rest in (("Added", after, before), ("Removed", before, after), ("Changed", changed, {})):
            if names := _name_extra(noun, own, rest):
                yield Change(Message(f"{verb} ", names, "."))
        if _is_reordered(before, after):
            yield Change(Message(f"The {noun}s are in another order."))


def _list_differing(old: Part, new: Part, names: dict[str, str]) -> str:
    return join_words([words for name, words in names.items() if getattr(old, name, None) != getattr(new, name, None)])


def _is_reordered(before: Titles, after: Titles) -> bool:
    return [key for key in before if key in after] != [key for key in after if key in before]


def _name(field: Field) -> Option:
    return Option(field.key, f"“{field.title}”")


def _spell_all(titles: Titles, joint: str = ", ") -> Option:
    return Option(joint.join(titles), joint.join(titles.values()))


def _name_extra(noun: str, own: Titles, other: Titles, spelling: str = "{}") -> Option | None:
    """Those that `other` lacks. One whose title it has is given with its key, or the change would read as none."""
    if not (keys := [key for key in own if key not in other]):
        return None
    taken, opening = set(other.values()), f"the {noun}{'s' * (len(keys) > 1)} "
    titles = [f"“{own[key]}”" + f" ({key})" * (own[key] in taken) for key in keys]
    return Option(opening + join_words([*map(spelling.format, keys)]), opening + join_words(titles))
