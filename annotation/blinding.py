"""The blinded view: all that a coder, an adjudicator or a mapper may see of a response."""

import json
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from django.db.models import Q, QuerySet

from annotation.chat import clean_turns, join_turns
from annotation.codebook import Codebook
from annotation.codebook.pairs import AS_GIVEN, SWAPPED, Verdict, turn, turn_values
from annotation.codebook.rubric import POSITION, Criterion
from annotation.masking.lists import Masker
from annotation.messages import Message
from annotation.models import Decision, Member, Response, Study
from annotation.models.data import read_attribute
from annotation.storage.bulk import read_values
from annotation.text import count_of, hash_json

# As SQL, because every save of a coder's runs it, and building a query costs more than running one.
_QUERY = "SELECT r.id, {} FROM annotation_response r JOIN annotation_item i ON i.id = r.item_id {} WHERE r.id IN ({})"
_ALLOWED = 'i.turns, r.text, r."system"'
_SIDES = "JOIN annotation_response a ON a.id = r.side_a_id JOIN annotation_response b ON b.id = r.side_b_id"
_ALLOWED_OF_PAIRS = 'i.turns, a.text, b.text, a."system", b."system"'
_REVERSED = "[Its writer saw the sides the other way round: their A is your B.]"
_UNKNOWN = "[Its writer may have seen the sides the other way round.]"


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
    def named_sides(self) -> dict[str, str]:
        return dict(zip(("response_a", "response_b"), self.sides, strict=False))

    @property
    def prompt(self) -> str:
        return join_turns(self.turns)

    def narrow(self, codebook: Codebook) -> Codebook:
        """With only this response's fields, and each criterion named by its text."""
        return codebook.narrow(self.fields, self.criteria)


def blind(study: Study, response_ids: list[int]) -> dict[int, BlindedView]:
    """The views by response id. The query is the allow-list; the system is read only to mask its name.

    A pair's sides are in their stored order, which no coder or adjudicator is to see: use a `Viewer` for them.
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
    return {pk for pk, a, b in rows if hash_json([a, b, viewer]) > hash_json([b, a, viewer])}


class Viewer:
    """Some responses as one person sees them. A pair's sides, verdicts and notes pass through this, in and out.

    For anything but pairs it changes nothing, and makes no query of its own.
    """

    def __init__(self, study: Study, response_ids: list[int], name: str) -> None:
        self._study, self._ids = study, response_ids
        self._swapped = find_swapped(study, response_ids, name)

    @classmethod
    def of(cls, member: Member, response_ids: list[int]) -> "Viewer":
        return cls(member.study, response_ids, member.rater.name if member.study.codebook.on_pairs else "")

    def blind(self) -> dict[int, BlindedView]:
        return {pk: view.swap(pk in self._swapped) for pk, view in blind(self._study, self._ids).items()}

    def order(self, pk: int) -> str | None:
        """As `Rating.orders` names it, and never to be shown. None for what is not a pair."""
        return (SWAPPED if pk in self._swapped else AS_GIVEN) if self._study.codebook.on_pairs else None

    def turn(self, pk: int, code: Verdict) -> Verdict:
        """From stored to shown, or back."""
        return turn(code) if pk in self._swapped else code

    def turn_values(self, pk: int, values: Mapping[str, Verdict]) -> dict[str, Verdict]:
        return turn_values(values, pk in self._swapped)

    def turn_votes(self, pk: int, codes: list[str]) -> list[str]:
        """Sorted again, or their sequence would tell the stored order."""
        return sorted(self.turn(pk, code) for code in codes)

    def warn(self, pk: int, order: str | None) -> str:
        """Of words that may say "A" or "the left one". `order` is their writer's, if that was by a coin.

        Comparing with any other, such as an imported file's, would tell the stored order.
        """
        return "" if order == self.order(pk) else _REVERSED if order else _UNKNOWN

    def quote(self, pk: int, text: str, order: str | None) -> str:
        return f"{warning}\n{text}" if text and (warning := self.warn(pk, order)) else text


def find_decision_orders(study: Study, decisions: Collection[Decision]) -> dict[int, str | None]:
    """By id, the order in which each one's adjudicator saw the sides. None if it was imported, or is not of a pair."""
    orders: dict[int, str | None] = dict.fromkeys(decision.pk for decision in decisions)
    if study.codebook.on_pairs:
        members = Member.objects.filter(study=study, user__in={decision.adjudicator_id for decision in decisions})
        for user, name in members.values_list("user", "rater__name"):
            own = [decision for decision in decisions if decision.adjudicator_id == user]
            viewer = Viewer(study, [decision.response_id for decision in own], name)
            orders |= {decision.pk: viewer.order(decision.response_id) for decision in own}
    return orders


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
    return [describe_promptless(count, noun=study.codebook.unit)] * bool(count) + _warn_of_panels(study, responses)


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


def describe_promptless(count: int, remedy: str | None = None, noun: str = "response") -> Message:
    cause = f"There is no prompt for {count_of(count, noun)}, so coders and mappers cannot see what was asked."
    return Message(cause, remedy or " Import a file with the items' ids and a column of prompts.")


def ratable_responses(study: Study) -> QuerySet[Response]:
    return Response.objects.filter(has_text(study), study=study)
