"""A study's mask list, and what it hides."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from django.conf import settings
from django.utils.module_loading import import_string

from annotation.errors import Conflict, Refusal
from annotation.masking.finding import NameFilter, Span, find_spans, mask_everywhere, mask_text, spell_system
from annotation.models import MaskList, Response, Study, User
from annotation.storage.bulk import read_values
from annotation.studies import MASKS, changing, log_event, name_authors_since
from annotation.system_names import AMBIGUOUS, HARNESSES
from annotation.text import count_of

MAX_TERMS = 500


class Masker:
    """The list's names and terms, plus the study's systems. A new system makes no new version of the list."""

    def __init__(self, study: Study) -> None:
        imports = read_values("SELECT systems FROM annotation_import WHERE study_id = %s", [study.pk])
        systems = {system for (names,) in imports for system in json.loads(names)}
        systems.update(name for path in settings.OTHER_SYSTEMS for name in import_string(path)(study))
        self._names = {*study.mask_list.names, *(name for system in systems for name in spell_system(system))}
        self._systems = systems
        self._terms = study.mask_list.terms

    def find(self, text: str, *systems: str) -> list[Span]:
        return find_spans(text, self._names.union(*map(spell_system, systems)), self._terms)

    def make_filter(self, systems: Iterable[str]) -> NameFilter:
        return NameFilter([*self._names.union(*map(spell_system, systems)), *self._terms])

    def mask(self, text: str, *systems: str) -> str:
        return mask_text(text, self._names.union(*map(spell_system, systems)), self._terms)

    def mask_trace(self, text: str, *systems: str) -> str:
        """Tool calls name their model and harness in paths and settings, so there every name goes, wherever it is."""
        parts = {part for name in (*systems, *self._systems) for part in re.split(r"[/+:,\s]+", name) if len(part) > 2}
        own = " ".join(parts).casefold()
        known = {name for name in self._names if name not in AMBIGUOUS or name.casefold() in own}
        return mask_text(mask_everywhere(text, known | parts | set(HARNESSES)), (), self._terms)

    def mask_turn(self, turn: dict[str, str], *systems: str) -> dict[str, str]:
        """A patient may well be called Claude, so only the lead's terms are masked in their words."""
        text = (
            self.mask(turn["text"], *systems)
            if turn["role"] == "assistant"
            else mask_text(turn["text"], (), self._terms)
        )
        return {"role": turn["role"], "text": text}


@dataclass(frozen=True)
class Masked:
    handle: str
    item: str
    system: str
    excerpts: list[tuple[str, str, str]]
    """The words before, the hidden words, and the words after."""


def list_masked(study: Study) -> Iterator[Masked]:
    masker, responses = Masker(study), Response.objects.filter(study=study, side_a=None)
    name_filter = masker.make_filter(responses.values_list("system", flat=True).distinct())
    rows = responses.order_by("id").values_list("handle", "item__key", "system", "text")
    for handle, item, system, text in rows.iterator(1000):
        if name_filter.passes(text) and (spans := masker.find(text, system)):
            excerpts = [
                (text[max(0, start - 60) : start], text[start:end], text[end : end + 60]) for start, end in spans
            ]
            yield Masked(f"{handle:016x}", item, system, excerpts)


def set_terms(study: Study, terms: Iterable[str], *, stamp: str | None = None, by: User | None = None) -> MaskList:
    """Makes the next version of the list, unless nothing changed. `stamp` numbers the one that the edit began from."""
    kept = sorted({term.strip() for term in terms if term.strip()})
    if len(kept) > MAX_TERMS or any(not 2 <= len(term) <= 200 or not any(map(str.isalnum, term)) for term in kept):
        raise Refusal(f"Give up to {MAX_TERMS} terms, each with 2 to 200 characters and a letter or digit among them.")
    with changing(study, alone=True):
        last = study.mask_lists.latest("number")
        if kept != last.terms:
            if stamp not in (None, str(last.number)):
                raise _describe_conflict(study, last, stamp)
            last = study.mask_list = MaskList.objects.create(
                study=study, number=last.number + 1, names=last.names, terms=kept
            )
            log_event(study, by, MASKS, f"version {last.number}, {count_of(len(kept), 'term')}")
    return last


def _describe_conflict(study: Study, last: MaskList, stamp: str | None) -> Conflict:
    lists = list(study.mask_lists.order_by("number"))
    base = next((each for each in lists if str(each.number) == stamp), lists[0])
    differences = {"Added": set(last.terms) - set(base.terms), "Removed": set(base.terms) - set(last.terms)}
    changes = [f"{verb}: {', '.join(sorted(terms))}." for verb, terms in differences.items() if terms]
    who = name_authors_since(study, MASKS, base.number)
    return Conflict(who, "the masking terms", changes, str(last.number))
