"""The blinded view: all that a coder, an adjudicator or a mapper may see of a response."""

import json
from dataclasses import dataclass
from functools import partial

from django.db.models import Q, QuerySet

from annotation.chat import clean_turns, join_turns
from annotation.codebook import Codebook
from annotation.masking.lists import Masker
from annotation.messages import Message
from annotation.models import Response, Study
from annotation.models.data import read_attribute
from annotation.storage.bulk import read_values
from annotation.text import count_of

# As SQL, because every save of a coder's runs it, and building a query costs more than running one.
_ALLOWED = (
    'SELECT r.id, i.turns, r.text, r."system" FROM annotation_response r JOIN annotation_item i ON i.id = r.item_id'
)


@dataclass(frozen=True)
class BlindedView:
    turns: list[dict[str, str]]
    response: str
    fields: tuple[str, ...] | None = None
    """The keys of the fields to code, where some apply to some items only."""
    trace: str = ""

    @property
    def prompt(self) -> str:
        return join_turns(self.turns)


def blind(study: Study, response_ids: list[int]) -> dict[int, BlindedView]:
    """The views by response id. The query is the allow-list; the system is read only to mask its name."""
    listed = ", ".join(str(int(pk)) for pk in response_ids)
    rows = read_values(f"{_ALLOWED} WHERE r.id IN ({listed})", []) if listed else []
    masker, codebook = Masker(study), study.codebook
    fields, traces = find_fields(codebook, response_ids), _read_traces(codebook, response_ids)
    return {
        pk: BlindedView(
            turns=[masker.mask_turn(turn, system) for turn in clean_turns(json.loads(turns))],
            response="" if codebook.subject == "prompt" else masker.mask(text, system),
            fields=fields.get(pk),
            trace=masker.mask_trace(traces[pk], system) if pk in traces else "",
        )
        for pk, turns, text, system in rows
    }


def find_fields(codebook: Codebook, response_ids: list[int]) -> dict[int, tuple[str, ...]]:
    """The keys of the fields that apply to each response. Empty where every field applies to everything."""
    if not codebook.is_conditional:
        return {}
    rows = Response.everything.filter(id__in=response_ids).values_list("id", "item__attributes", "attributes")
    return {pk: codebook.list_applying(partial(read_attribute, inherited | own)) for pk, inherited, own in rows}


def _read_traces(codebook: Codebook, response_ids: list[int]) -> dict[int, str]:
    if not codebook.trace:
        return {}
    rows = Response.everything.filter(id__in=response_ids).values_list("id", "attributes")
    return {pk: read_attribute(attributes, codebook.trace) for pk, attributes in rows}


def has_text(study: Study, prefix: str = "") -> Q:
    """Matches responses that give a rater something to read."""
    empty = Q((f"{prefix}item__turns", []) if study.codebook.subject == "prompt" else (f"{prefix}text", ""))
    return Q((f"{prefix}failure", "")) & ~empty


def select_promptless(study: Study, responses: QuerySet[Response]) -> QuerySet[Response]:
    return responses.filter(has_text(study), item__in=study.items.filter(turns=[]))


def warn_of_prompts(study: Study, responses: QuerySet[Response]) -> list[str]:
    count = select_promptless(study, responses).count()
    return [describe_promptless(count)] if count else []


def describe_promptless(count: int, remedy: str | None = None) -> Message:
    cause = f"There is no prompt for {count_of(count, 'response')}, so coders and mappers cannot see what was asked."
    return Message(cause, remedy or " Import a file with the items' ids and a column of prompts.")


def ratable_responses(study: Study) -> QuerySet[Response]:
    return Response.objects.filter(has_text(study), study=study)
