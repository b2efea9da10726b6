"""The blinded view: all that a coder, an adjudicator or a mapper may see of a response."""

import json
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from django.db.models import Q, QuerySet

from annotation.chat import clean_turns, join_turns
from annotation.codebook import Codebook
from annotation.codebook.rubric import POSITION, Criterion
from annotation.masking.lists import Masker
from annotation.messages import Message
from annotation.models import Response, Study
from annotation.models.data import read_attribute
from annotation.storage.bulk import read_values
from annotation.text import count_of, hash_json

# As SQL, because every save of a coder's runs it, and building a query costs more than running one.
_QUERY = "SELECT r.id, {} FROM annotation_response r JOIN annotation_item i ON i.id = r.item_id {} WHERE r.id IN ({})"
_ALLOWED = 'i.turns, r.text, r."system"'
_SIDES = "JOIN annotation_response a ON a.id = r.side_a_id JOIN annotation_response b ON b.id = r.side_b_id"
_ALLOWED_OF_PAIRS = 'i.turns, a.text, b.text, a."system", b."system"'


@dataclass(frozen=True)
class ShownPanel:
    attribute: str
    name: str
    text: str


@dataclass(frozen=True)
class BlindedView:
    turns: list[dict[str, str]]
    response: str
    fields: tuple[str, ...] | None = None
    """The keys of the fields to code, where some apply to some items only."""
    trace: str = ""
    panels: tuple[ShownPanel, ...] = ()
    """Those of the codebook for which the item has a value."""
    criteria: tuple[str, ...] = ()
    """The texts of the item's own, without their points or tags."""
    sides: tuple[str, ...] = ()
    """A pair's two responses, in place of `response`."""

    def swap(self, swapped: bool = True) -> "BlindedView":
        return replace(self, sides=self.sides[::-1]) if swapped else self

    @property
    def prompt(self) -> str:
        return join_turns(self.turns)

    def narrow(self, codebook: Codebook) -> Codebook:
        """With only this response's fields, and each criterion named by its text."""
        return codebook.narrow(self.fields, self.criteria)


def blind(study: Study, response_ids: list[int]) -> dict[int, BlindedView]:
    """The views by response id. The query is the allow-list; the system is read only to mask its name.

    A pair's sides are in their stored order, which no person is to see: swap those that `find_swapped` gives.
    """
    masker, codebook = Masker(study), study.codebook
    if codebook.on_pairs:
        return _blind_pairs(codebook, masker, response_ids)
    rows = _read(_ALLOWED, response_ids)
    details = _read_details(response_ids) if codebook.is_conditional or codebook.trace or codebook.panels else {}
    return {
        pk: BlindedView(
            turns=[masker.mask_turn(turn, system) for turn in clean_turns(json.loads(turns))],
            response="" if codebook.subject == "prompt" else masker.mask(text, system),
            **(_show_details(codebook, details[pk], masker, system) if pk in details else {}),
        )
        for pk, turns, text, system in rows
    }


def _blind_pairs(codebook: Codebook, masker: Masker, pair_ids: list[int]) -> dict[int, BlindedView]:
    """Both names are masked on both sides, or what was left of one would tell the sides apart."""
    details = _read_details(pair_ids) if codebook.is_conditional or codebook.panels else {}
    return {
        pk: BlindedView(
            turns=[masker.mask_turn(turn, *systems) for turn in clean_turns(json.loads(turns))],
            response="",
            sides=(masker.mask(first, *systems), masker.mask(second, *systems)),
            **(_show_details(codebook, details[pk], masker, *systems) if pk in details else {}),
        )
        for pk, turns, first, second, *systems in _read(_ALLOWED_OF_PAIRS, pair_ids, _SIDES)
    }


def find_swapped(study: Study, response_ids: list[int], viewer: str) -> set[int]:
    """The pairs whose side B this member is shown first, by their rater's name.

    It is a fair coin for each pair and viewer, from the sides' random handles, which no rater sees. So it is the same
    on the desk, in the room and in a workbook, and after an archive is restored.
    """
    rows = _read("a.handle, b.handle", response_ids, _SIDES) if study.codebook.on_pairs else []
    return {pk for pk, first, second in rows if hash_json([first, viewer]) > hash_json([second, viewer])}


def _read(columns: str, response_ids: list[int], joins: str = "") -> list[tuple[Any, ...]]:
    listed = ", ".join(str(int(pk)) for pk in response_ids)
    return read_values(_QUERY.format(columns, joins, listed), []) if listed else []


class _Details(NamedTuple):
    """Hidden, but for the parts that the codebook lists."""

    inherited: dict[str, Any]
    own: dict[str, Any]
    rubric: list[Criterion]

    def read(self, name: str) -> str:
        return str(len(self.rubric)) if name == POSITION else read_attribute(self.inherited | self.own, name)


def _read_details(response_ids: list[int]) -> dict[int, _Details]:
    rows = _read("i.attributes, r.attributes, i.rubric", response_ids)
    return {pk: _Details(*map(json.loads, texts)) for pk, *texts in rows}


def _show_details(codebook: Codebook, details: _Details, masker: Masker, *systems: str) -> dict[str, Any]:
    """A panel is read from the item alone: a response's own attribute could tell its system."""
    panels = ((panel, read_attribute(details.inherited, panel.attribute)) for panel in codebook.panels)
    return {
        "fields": codebook.list_applying(details.read) if codebook.is_conditional else None,
        "trace": masker.mask_trace(read_attribute(details.own, codebook.trace), *systems) if codebook.trace else "",
        "panels": tuple(ShownPanel(p.attribute, p.title, masker.mask(text, *systems)) for p, text in panels if text),
        "criteria": tuple(masker.mask(each["criterion"], *systems) for each in details.rubric if codebook.rubric),
    }


def find_fields(codebook: Codebook, response_ids: list[int]) -> dict[int, tuple[str, ...]]:
    """The keys of the fields that apply to each response. Empty where every field applies to everything."""
    details = _read_details(response_ids) if codebook.is_conditional else {}
    return {pk: codebook.list_applying(each.read) for pk, each in details.items()}


def has_text(study: Study, prefix: str = "") -> Q:
    """Matches responses that give a rater something to read."""
    if study.codebook.on_pairs:
        sides = [f"{prefix}side_a__", f"{prefix}side_b__"]
        return Q(*(Q((f"{side}failure", "")) & ~Q((f"{side}text", "")) for side in sides))
    empty = Q((f"{prefix}item__turns", []) if study.codebook.subject == "prompt" else (f"{prefix}text", ""))
    if study.codebook.primary.derived:  # there is nothing to code but the item's criteria
        empty |= Q((f"{prefix}item__rubric", []))
    return Q((f"{prefix}failure", "")) & ~empty


def select_promptless(study: Study, responses: QuerySet[Response]) -> QuerySet[Response]:
    return responses.filter(has_text(study), item__in=study.items.filter(turns=[]))


def warn_of_prompts(study: Study, responses: QuerySet[Response]) -> list[str]:
    count = select_promptless(study, responses).count()
    return [describe_promptless(count)] * bool(count) + _warn_of_panels(study, responses)


def _warn_of_panels(study: Study, responses: QuerySet[Response]) -> list[str]:
    if not (panels := study.codebook.panels):
        return []
    sizes, empty = Counter(responses.filter(has_text(study)).values_list("item", flat=True)), Counter[str]()
    for pk, attributes in study.items.values_list("id", "attributes").iterator(500):
        empty.update({p.attribute: sizes[pk] for p in panels if not read_attribute(attributes, p.attribute)})
    return [
        f"The panel “{panel.title}” is empty for {count_of(empty[panel.attribute], study.codebook.subject)}. "
        f"To fill it, import a file with the items' ids and a column “{panel.attribute}”."
        for panel in panels
        if empty[panel.attribute]
    ]


def describe_promptless(count: int, remedy: str | None = None) -> Message:
    cause = f"There is no prompt for {count_of(count, 'response')}, so coders and mappers cannot see what was asked."
    return Message(cause, remedy or " Import a file with the items' ids and a column of prompts.")


def ratable_responses(study: Study) -> QuerySet[Response]:
    return Response.objects.filter(has_text(study), study=study)
