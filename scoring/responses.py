"""Searching a study's responses, and listing one's whole history. For leads only: none of this is blind."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np

from annotation.chat import join_turns
from annotation.codebook import Codebook, Field, NumberField, RubricScore
from annotation.codebook.number import spell_number
from annotation.codebook.pairs import AS_GIVEN, A, B
from annotation.labels import FAILED, Ledger, State
from annotation.labels.columns import Mask
from annotation.models import Rating, Release, Response, Standing
from annotation.text import join_words
from mapping.models import Call
from scoring.display.table import Badge, Cell, Heading, Table, TableColumn, write_value

STATES = {
    "disputed": "Open dispute",
    "waiting": "Waiting for coders",
    "final": "Has a final label",
    "uncoded": "Not coded",
    "unsure": "Flagged as unsure",
    "no_response": "Failed generation",
}
_OUT_OF_USE = "out of use"


def find_responses(ledger: Ledger, *, text: str = "", system: str = "", state: str = "", round: str = "") -> Mask:
    responses, study = ledger.responses, ledger.study
    found = np.ones(len(responses), bool)
    if system:
        found &= responses.sides.involving(system) if responses.sides else responses.system.equals(system)
    if round:
        found &= ledger.picked(ledger.round(round))
    if state:
        found &= _in_state(ledger, state)
    if text:
        items = study.items.values_list("key", "case", "turns").iterator(2000)
        keys = {
            key for key, case, turns in items if text.casefold() in f"{key}\n{case}\n{join_turns(turns)}".casefold()
        }
        in_prompt = np.array([name in keys for name in responses.item.names], bool)[responses.item.codes]
        matches = list(study.responses.filter(text__icontains=text).values_list("id", flat=True))
        sides = responses.sides
        found &= in_prompt | (np.isin(sides.ids, matches).any(axis=1) if sides else responses.mask_of(matches))
    return found


def _in_state(ledger: Ledger, state: str) -> Mask:
    if state == "disputed":
        return ledger.any_field(State.DISPUTED)
    if state == "unsure":
        flagged = Rating.objects.filter(rater__study=ledger.study, unsure=True)
        return ledger.responses.mask_of(flagged.values_list("response_id", flat=True))
    states = ledger.finals(ledger.codebook.primary).states
    return np.asarray(states >= State.DECISION if state == "final" else states == State[state.upper()])


def write_answer(field: Field, value: Any) -> str:
    """For reading, so a mean is rounded. Empty where there is none."""
    if value < 0:
        return "Failed" * bool(value == FAILED)
    if not isinstance(field, NumberField) or value == field.no_answer or field.decode(value) in field.domain:
        return field.title_of(field.decode(value))
    number = float(field.decode(value))
    return write_value(number, "share") if isinstance(field, RubricScore) else spell_number(round(number, 3))


def list_sides(response: Response) -> list[Response]:
    """Empty unless it is a pair."""
    return [side for side in (response.side_a, response.side_b) if side]


def write_code(field: Field, code: str, sides: Sequence[Response]) -> str:
    """A verdict on a pair names the winner's system, since A and B are other systems in each pair."""
    return f"{sides[code == B].system} wins" if sides and code in (A, B) else field.title_of(code)


def describe_forfeit(sides: Sequence[Response]) -> str:
    answered = [side.system for side in sides if not side.failure]
    return f"{answered[0]} wins by forfeit" if answered else "Tie, as both failed"


def tabulate_grades(ledger: Ledger) -> Table | None:
    """Each criterion of the ledger's one response, with every rater's grade, and what those add up to."""
    criteria, codebook = ledger.criteria, ledger.codebook
    if not criteria.used:
        return None
    raters = [*ledger.coders, *ledger.mappers]
    raters = [raters[index] for index in np.unique(ledger.sparse_labels(criteria.used, raters).raters)]

    def list_answers(field: Field, style: str) -> list[Cell]:
        finals = ledger.finals(field)
        final, state = write_answer(field, finals.labels[0]), State(finals.states[0])
        badge = Badge(state.words, "warn" if state == State.DISPUTED else "") if state != State.UNCODED else None
        given = [write_answer(field, ledger.labels(rater, field)[0]) for rater in raters]
        differing = (field.weight and final and each and each != final for each in given)
        marked = [Cell(each, style="differs" if odd else style) for each, odd in zip(given, differing, strict=True)]
        return [Cell(final, badge=badge, style="strong"), *marked]

    lines = []
    for entry, field in enumerate(criteria.used):
        tags = ", ".join(criteria.distinct[criteria.numbers[entry]]["tags"])
        name = f"{entry + 1}. " * bool(codebook.rubric) + criteria.name(entry)
        notes = [tags if codebook.rubric else field.key, "critical" * field.critical]
        points = f"{criteria.points[entry]:+g}"
        lines.append([Cell(name, notes=notes, style="criterion"), Cell(points), *list_answers(field, "")])
    lines += [[Cell(score.title), Cell(), *list_answers(score, "strong")] for score in codebook.rubric_scores]
    names = [TableColumn(name, "") for name in ("Final", *map(ledger.title, raters))]
    columns: list[Heading] = ["Criterion", "Points", *names]
    return Table("Grades of the criteria", columns, lines, style="stacked grades")


@dataclass(frozen=True)
class HistoryEntry:
    at: datetime
    who: str
    what: str
    marks: list[str]
    note: str = ""
    calls: Sequence[Call] = ()
    orders: Sequence[str] = ()
    """Of a pair judged both ways round: the verdict in each order."""


def list_history(ledger: Ledger, response: Response) -> list[HistoryEntry]:
    """Everything on record, oldest first. `ledger` holds just this response."""
    raters = {rater.pk: rater for rater in ledger.raters}
    current = set(ledger.current_ids.tolist())
    entries, sides, calls = [], list_sides(response), defaultdict(list)
    for call in Call.objects.filter(response=response).order_by("order", "id"):
        calls[call.rating_id].append(call)
    for rating in response.ratings.select_related("version", "round").order_by("id"):
        rater = raters[rating.rater_id]
        if rating.standing != Standing.INDEPENDENT:
            status = rating.standing
        elif rating.pk in current:
            status = "current"
        else:
            status = "superseded" if ledger.pooling.keys(rating.version_id) or not rating.values else _OUT_OF_USE
        marks = [rater.kind, status, *["imported"] * bool(rating.source_id), *["unsure"] * rating.unsure]
        marks += [f"round {rating.round.name}"] if rating.round else []
        marks += [f"codebook {rating.version.number}"] * (rating.version != ledger.version)
        codebook, note = rating.version.codebook, rating.note or rating.failure
        what = _spell(codebook, rating.values, sides) or "Withdrew the label"
        shown = {sides[order != AS_GIVEN].system: values for order, values in sorted((rating.orders or {}).items())}
        marks += [f"saw {system} first" for system in shown if len(shown) == 1]
        orders = [f"With {name} first: {_spell(codebook, own, sides)}" for name, own in shown.items() if len(shown) > 1]
        entries.append(
            HistoryEntry(rating.created_at, ledger.title(rater), what, marks, note, calls[rating.pk], orders)
        )
    in_force = {pk for field in ledger.codebook.fields for pk in ledger.sparse_finals(field).decision_ids.tolist()}
    for decision in response.decisions.select_related("version", "adjudicator").order_by("id"):
        who = decision.adjudicator.username if decision.adjudicator else "Imported"
        counts = decision.field in ledger.pooling.keys(decision.version_id)
        marks = ["decision", "current" if decision.pk in in_force else "superseded" if counts else _OUT_OF_USE]
        marks += [f"codebook {decision.version.number}"] * (decision.version != ledger.version)
        what = _spell(decision.version.codebook, {decision.field: decision.code}, sides)
        entries.append(HistoryEntry(decision.created_at, who, what, marks, decision.reason))
    for skip in response.releases.filter(cause=Release.Cause.SKIPPED):
        entries.append(HistoryEntry(skip.at, raters[skip.coder_id].name, "Skipped", ["coder"], skip.reason))
    return sorted(entries, key=lambda entry: entry.at)


def _spell(codebook: Codebook, values: dict[str, str | None], sides: Sequence[Response]) -> str:
    """An item's own criteria go by their numbers in the table of grades."""
    several, graded = len(codebook.fields) > 1, defaultdict(list)
    parts = [
        (f"{field.key}: " if several else "") + write_code(field, values[field.key] or "Failed", sides)
        for field in (codebook.non_criteria if codebook.rubric else codebook.fields)
        if field.key in values
    ]
    for number, field in enumerate(codebook.criteria if codebook.rubric else (), 1):
        if field.key in values:
            graded[field.title_of(values[field.key] or "Failed").capitalize()].append(str(number))
    for grade, numbers in sorted(graded.items()):
        parts.append(f"{grade}: {'criteria' if numbers[1:] else 'criterion'} {join_words(numbers)}")
    return "; ".join(parts)
