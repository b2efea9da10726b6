"""What differs between two codebooks, in words."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from annotation.codebook.fields import Field, Part
from annotation.codebook.schema import Codebook
from annotation.text import join_words


@dataclass(frozen=True)
class Change:
    words: str
    kind: Literal["addition", "alteration", "incidental"] = "incidental"
    """An addition is of labels to a field. An alteration changes what is asked, or what a label means."""


def list_changes(old: Codebook, new: Codebook) -> list[Change]:
    return [*_compare_fields(old, new), *_compare_rest(old, new)]


def _compare_fields(old: Codebook, new: Codebook) -> Iterator[Change]:
    before, after = ([field.key for field in codebook.fields] for codebook in (old, new))
    for verb, keys in (("Added", _subtract(after, before)), ("Removed", _subtract(before, after))):
        if keys:
            yield Change(f"{verb} {_name('field', keys)}.", "alteration")
    if before[0] != after[0]:
        yield Change(f"The scored field is now {after[0]}, in place of {before[0]}.")
    elif _is_reordered(before, after):
        yield Change("The fields are in another order.")
    for field in new.fields:
        if (earlier := old.find_field(field.key)) and earlier != field:
            yield from _compare_labels(earlier, field)
            yield from _compare_field(earlier, field)


def _compare_labels(old: Field, new: Field) -> Iterator[Change]:
    key = new.key
    if added := _subtract(new.codes, old.codes):
        order = f" The scale is now {' < '.join(new.codes)}." * new.ordinal
        yield Change(f"Added {_name('label', _quote(added))} to {key}.{order}", "addition")
    if removed := _subtract(old.codes, new.codes):
        yield Change(f"Removed {_name('label', _quote(removed))} from {key}.", "alteration")
    if _is_reordered(old.codes, new.codes):
        words = f"Moved labels of {key}: {', '.join(old.codes)} is now {', '.join(new.codes)}."
        yield Change(words, "alteration" if new.ordinal else "incidental")
    earlier = {label.code: label for label in old.labels}
    for label in new.labels:
        was, which = earlier.get(label.code, label), f"the label “{label.code}” of {key}"
        if was.name != label.name:
            yield Change(f"Renamed {which} from “{was.title}” to “{label.title}”.", "alteration")
        if was.definition != label.definition:
            yield Change(f"Reworded the definition of {which}.", "alteration")
        if was.aliases != label.aliases:
            yield Change(f"Changed the other spellings of {which}.")


def _compare_field(old: Field, new: Field) -> Iterator[Change]:
    if old.scale != new.scale:
        yield Change(f"The scale of {new.key} is now {new.scale}, in place of {old.scale}.", "alteration")
    if old.only != new.only:
        yield Change(f"Changed which items {new.key} applies to.", "alteration")
    names = {"name": "question", "definition": "hint", "stated": "`stated`", "weight": "weight"}
    if differing := _list_differing(old, new, names | {"critical": "`critical` mark"}):
        yield Change(f"Changed the {differing} of {new.key}.")


def _compare_rest(old: Codebook, new: Codebook) -> Iterator[Change]:
    if old.subject != new.subject:
        yield Change(f"Raters now code the {new.subject}, in place of the {old.subject}.", "alteration")
    if old.instructions != new.instructions:
        yield Change("Reworded the instructions.")
    if differing := _list_differing(old, new, {"name": "name", "report_by": "`report_by`", "trace": "`trace`"}):
        yield Change(f"Changed the codebook’s {differing}.")
    for verb, one, other in (("Added", new, old), ("Removed", old, new)):
        yield from (Change(f"{verb} a rule: {r.describe(one.field)}") for r in one.rules if r not in other.rules)
    for noun in ("rate", "measure", "grouping"):
        before, after = ({part.key: part for part in getattr(each, f"{noun}s")} for each in (old, new))
        changed = [key for key in after if before.get(key, after[key]) != after[key]]
        added, removed = _subtract([*after], [*before]), _subtract([*before], [*after])
        for verb, keys in (("Added", added), ("Removed", removed), ("Changed", changed)):
            if keys:
                yield Change(f"{verb} {_name(noun, keys)}.")
        if _is_reordered([*before], [*after]):
            yield Change(f"The {noun}s are in another order.")


def _list_differing(old: Part, new: Part, names: dict[str, str]) -> str:
    return join_words([words for name, words in names.items() if getattr(old, name) != getattr(new, name)])


def _subtract(names: Sequence[str], others: Sequence[str]) -> list[str]:
    known = set(others)
    return [name for name in names if name not in known]


def _is_reordered(before: Sequence[str], after: Sequence[str]) -> bool:
    shared = set(before) & set(after)
    return [name for name in before if name in shared] != [name for name in after if name in shared]


def _quote(codes: Sequence[str]) -> list[str]:
    return [f"“{code}”" for code in codes]


def _name(noun: str, names: Sequence[str]) -> str:
    return f"the {noun}{'s' * (len(names) > 1)} {join_words(names)}"
