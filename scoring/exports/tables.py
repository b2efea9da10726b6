"""The wide table, with one response or pair a row, and the long one, with one current label a row."""

import json
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from annotation.chat import join_turns
from annotation.codebook import CriterionField, Field
from annotation.codebook.pairs import AS_GIVEN, SWAPPED
from annotation.codebook.rubric import Criterion
from annotation.errors import Refusal
from annotation.importing.options import CRITERION_COLUMNS
from annotation.labels import FAILED, MISSING, Column, State
from annotation.labels.columns import Positions
from annotation.labels.ledger import SparseLabels
from annotation.labels.responses import PAIR_COLUMNS, Responses
from annotation.models import Decision, Rater, Rating, Response, Round
from annotation.names import FINAL, pick_rater
from annotation.storage.bulk import among, raw_batches
from annotation.tables import write_table
from scoring.exports.items import RUBRIC, ItemColumns
from scoring.exports.selection import Selection, Written, spell, spell_label, tabulate_labels

_WIDE_KEYS = ("item", "case", "system", "condition", "repeat", "gold")
_LONG_KEYS = ("item", "case", "split", "gold", "system", "condition", "repeat")
_LABEL_COLUMNS = ("rater", "kind", "field", "label", "note", "failure")


def _list_keys(responses: Responses, keys: tuple[str, ...]) -> list[str]:
    return [name for key in keys for name in (PAIR_COLUMNS if responses.sides and key == "system" else [key])]


def _list_failures(responses: Responses) -> dict[str, Column]:
    """A pair has a column for each side, since the other side wins."""
    sides = responses.sides
    masks = {"_a": sides.failed[:, 0], "_b": sides.failed[:, 1]} if sides else {"": responses.failed}
    return {f"generation_failed{end}": Column(mask.astype(np.int64), ["", "true"]) for end, mask in masks.items()}


def write_wide(selection: Selection, path: Path) -> Written:
    responses = selection.ledger.responses
    before = {name: responses.column(name) for name in _list_keys(responses, _WIDE_KEYS)}
    after: dict[str, Column] = {}
    codebook = selection.ledger.codebook
    for field in sorted([*selection.fields, *codebook.rubric_scores], key=lambda field: field is not codebook.primary):
        after |= _label_columns(selection, field)
    after["split"] = responses.split
    if responses.failed.any():
        after |= _list_failures(responses)
    texts = ["prompt", *(["response_a", "response_b"] if responses.sides else ["response"])]
    if responses.sides:
        _refuse_clashes([*before, *texts, *_list_failures(responses)], selection)
    items = ItemColumns(selection, own := [*before, *texts, *after])
    attributes = selection.list_attributes([*own, *items.names])

    def rows() -> Iterator[tuple[object, ...]]:
        for batch in selection.batches():
            read = _read_texts(responses, batch) if selection.options.text else [[None] * len(batch)] * len(texts)
            cells = [*(spell(c, batch) for c in before.values()), *read, *(spell(c, batch) for c in after.values())]
            cells += (spell(column, batch) for column in attributes.values())
            for row, item in zip(zip(*cells, strict=True), items.read(batch), strict=True):
                yield (*row, *item.values())

    return Written([path], len(selection.rows), write_table(path, [*own, *attributes, *items.names], rows()))


def _refuse_clashes(own: list[str], selection: Selection) -> None:
    """The names that no rater may have do not include those of a table of pairs."""
    names = selection.names.values()
    taken = {*own, *(_name_order(name, order) for name in names for order in (AS_GIVEN, SWAPPED))}
    if clash := next((name for name in names if name in taken), None):
        raise Refusal(f"The rater {clash!r} has the name of one of a wide table's own columns. Export a long table.")


def _name_order(mapper: str, order: str) -> str:
    return f"{mapper}:{order}"


def _label_columns(selection: Selection, field: Field) -> dict[str, Column]:
    """The first field's columns have plain names; another field's end in `.KEY`."""
    ledger = selection.ledger
    finals = ledger.finals(field)
    columns = {}
    for rater, name in selection.names.items():
        columns[name] = tabulate_labels(field, ledger.labels(rater, field))
        if selection.orders and rater.kind == Rater.Kind.MAPPER:
            columns |= {_name_order(name, order): own for order, own in selection.orders.tabulate(rater, field).items()}
    columns[FINAL] = tabulate_labels(field, finals.labels)
    origins = [state.words if state >= State.DECISION else "" for state in State]
    columns["final_origin"] = Column(finals.states.astype(np.int64), origins)
    if sources := selection.options.labels:
        labels, used = ledger.mixture(sources, field)
        hidden = {ledger.title(coder): selection.names[coder] for coder in ledger.coders}
        columns["chosen"] = tabulate_labels(field, labels)
        columns["chosen_from"] = Column(used + 1, ["", *(hidden.get(name, name) for name in sources)])
    suffix = "" if field is ledger.codebook.primary else f".{field.key}"
    return {name + suffix: column for name, column in columns.items()}


def _read_texts(responses: Responses, batch: Positions) -> list[list[str | None]]:
    columns = ["side_a__text", "side_b__text"] if responses.sides else ["text"]
    query = Response.everything.filter(among(responses.ids[batch].tolist())).order_by("id")
    found = (row for rows in raw_batches(query.values_list("item__turns", *columns)) for row in rows)
    turns, *texts = zip(*found, strict=True)
    prompts = {each: join_turns(json.loads(each)) or None for each in set(turns)}
    return [[prompts[each] for each in turns], *([text or None for text in column] for column in texts)]


def write_long(selection: Selection, path: Path) -> Written:
    """Imported into a fresh study, it gives the same final labels."""
    raters, labels = _gather_labels(selection)
    responses = selection.ledger.responses
    keys, failures = _list_keys(responses, _LONG_KEYS), _list_failures(responses)
    columns = [*keys, "round", *_list_label_columns(selection), "coders", "rule", *failures]
    columns += ["final_origin"] * selection.options.finals
    grades = _GradeColumns(selection)
    items = ItemColumns(selection, [*columns, *grades.names])
    attributes, written = selection.list_attributes([*columns, *grades.names, *items.names]), Written([path], 0, [])

    def rows() -> Iterator[list[object]]:
        owners, described = responses.item.codes, set()
        for batch in selection.batches():
            cells = dict(zip(batch.tolist(), items.read(batch), strict=True))
            for row, field, rater, own in _describe_batch(selection, raters, labels, batch, failures, attributes):
                written.rows += 1
                if items.names:
                    # They are long, and an item has many rows.
                    item = [None] * len(items.names) if owners[row] in described else cells[row].values()
                    own += [*grades.describe(row, field, rater, cells[row].get(RUBRIC)), *item]
                    described.add(owners[row])
                yield own

    columns += [*attributes, *grades.names, *items.names]
    written.notices = [*write_table(path, columns, rows()), *_count_omitted(selection)]
    return written


def _list_label_columns(selection: Selection) -> list[str]:
    return [*_LABEL_COLUMNS, *["order"] * bool(selection.orders)]


class _GradeColumns:
    """Where items bring their own criteria: the one that a row grades, and its rater's score for the response."""

    def __init__(self, selection: Selection) -> None:
        ledger, self.names = selection.ledger, []
        if ledger.codebook.rubric:
            score = self._score = ledger.codebook.rubric_scores[0]
            self.names = [*CRITERION_COLUMNS, score.key]
            given = ledger.sparse_labels([score], selection.raters)
            names = [selection.names[selection.raters[rater]] for rater in given.raters.tolist()]
            self._given = dict(zip(zip(given.rows.tolist(), names, strict=True), given.values.tolist(), strict=True))
            self._finals = ledger.finals(score).labels

    def describe(self, row: int, field: Field | None, rater: str, rubric: list[Criterion] | None) -> list[object]:
        if not self.names:
            return []
        criterion = rubric[field.position - 1] if rubric and isinstance(field, CriterionField) else {}
        value = self._finals[row] if rater == FINAL else self._given.get((row, rater), MISSING)
        return [*map(criterion.get, CRITERION_COLUMNS), spell_label(self._score, value) if value >= 0 else None]


def _count_omitted(selection: Selection) -> Iterator[str]:
    """Someone who keeps the rows of `final` would take a few decisions for all the final labels."""
    ledger, options = selection.ledger, selection.options
    if not options.finals and FINAL in (options.labels or [FINAL]):
        finals = map(ledger.sparse_finals, selection.fields or ledger.codebook.fields)
        states = np.concatenate([each.states[selection.mask[each.rows]] for each in finals])
        if 0 < (decided := int((states == State.DECISION).sum())) < (total := int((states >= State.DECISION).sum())):
            yield f"The rows of `{FINAL}` are the decisions: {decided:,} of {total:,} final labels. --finals gives all."


def _gather_labels(selection: Selection) -> tuple[list[tuple[str, str, str | None]], SparseLabels]:
    """Each rater's name, kind and origin, and their labels by row, field and rater.

    After the real raters comes one for each origin of a final label.
    """
    ledger, sources, raters = selection.ledger, selection.options.labels, selection.raters
    if sources:  # final labels are derived, so `final` stands for all that they come from
        named = [pick_rater(ledger.raters, name) for name in sources if name != FINAL]
        raters = [r for r in raters if r in named or (FINAL in sources and r.kind == Rater.Kind.CODER)]
    given = ledger.sparse_labels(selection.fields, raters)
    parts = [(given.rows, given.fields, given.raters, given.values, given.rating_ids)]
    every = selection.options.finals
    for number, field in enumerate(selection.fields if every or not sources or FINAL in sources else ()):
        finals = ledger.sparse_finals(field)
        kept = np.flatnonzero(finals.states >= State.DECISION if every else finals.states == State.DECISION)
        owner = (np.full(len(kept), number), len(raters) + finals.states[kept].astype(np.int64))
        parts.append((finals.rows[kept], *owner, finals.labels[kept], finals.decision_ids[kept]))
    columns = [np.concatenate(arrays) for arrays in zip(*parts, strict=True)]
    order = np.lexsort(columns[2::-1])
    names = [(selection.names[rater], rater.kind, None) for rater in raters]
    origins = [(FINAL, "decision" if state == State.DECISION else FINAL, state.words) for state in State]
    return [*names, *origins], SparseLabels(*(column[order] for column in columns))


def _describe_batch(
    selection: Selection,
    raters: list[tuple[str, str, str | None]],
    labels: SparseLabels,
    batch: Positions,
    failures: dict[str, Column],
    attributes: dict[str, Column],
) -> Iterator[tuple[int, Field | None, str, list[object]]]:
    """Each line's response, field and rater, and its cells."""
    ledger, with_text, every = selection.ledger, selection.options.text, selection.options.finals
    responses, demand, fields = ledger.responses, ledger.demand, selection.fields
    span = {"response__gte": int(responses.ids[batch[0]]), "response__lte": int(responses.ids[batch[-1]])}
    remarked = Rating.objects.filter(**span).exclude(note="", failure="").values_list("id", "note", "failure")
    remarks = {pk: (note, failure) for rows in raw_batches(remarked) for pk, note, failure in rows}
    reasons = dict(Decision.objects.filter(**span).exclude(reason="").values_list("id", "reason"))
    known = (spell(responses.column(name), batch) for name in _list_keys(responses, _LONG_KEYS))
    keys = zip(*known, _name_rounds(selection, batch), strict=True)
    failed, orders = [spell(column, batch) for column in failures.values()], selection.orders
    extras = [spell(column, batch) for column in attributes.values()]
    start, end = labels.rows.searchsorted([batch[0], batch[-1] + 1])
    own = start + np.flatnonzero(selection.mask[labels.rows[start:end]])
    counts = Counter(labels.rows[own].tolist())
    columns = (labels.fields, labels.raters, labels.values, labels.rating_ids)
    given = zip(*(column[own].tolist() for column in columns), strict=True)
    for index, (row, key) in enumerate(zip(batch.tolist(), keys, strict=True)):
        coders = int(demand.coders[row])
        rule = (Round.Rule.MAJORITY if demand.majority[row] else Round.Rule.UNANIMITY).value if coders else None
        tail = [coders or None, rule, *(cells[index] for cells in failed)]
        extra = [cells[index] for cells in extras]
        if responses.failed[row]:  # it has no rating, yet counts in every score
            yield row, None, "", [*key, *[None] * len(_list_label_columns(selection)), *tail, *[None] * every, *extra]
        for number, rater, value, pk in islice(given, counts[row]):
            field, (name, kind, origin) = fields[number], raters[rater]
            note, failure = (kind == "decision" and reasons.get(pk), "") if origin else remarks.get(pk, ("", ""))
            if note and not origin and isinstance(field, CriterionField):  # one note has every criterion's reason
                remarks[pk] = ("", failure)
            joined = None if value == FAILED else spell_label(field, value)
            apart = orders.split(pk, field, joined) if orders and not origin else {}
            for order, code in (apart or {"": joined}).items():
                why = (with_text and failure) or "failed" if code is None else None
                label = [
                    name,
                    kind,
                    field.key,
                    code,
                    (with_text and note) or None,
                    why,
                    *[order or None] * bool(orders),
                ]
                yield row, field, name, [*key, *label, *tail, *[origin] * every, *extra]


def _name_rounds(selection: Selection, batch: Positions) -> list[str | None]:
    """The round asked for, else each response's most demanding one."""
    ledger = selection.ledger
    rounds = [round for round in ledger.rounds if round.purpose != Round.Purpose.PRACTICE]
    rounds.sort(key=lambda r: (r.name == selection.options.round, r.coders, r.rule == Round.Rule.UNANIMITY, -r.pk))
    names = np.full(len(batch), None)
    for round in rounds:
        names[ledger.picked(round)[batch]] = round.name
    return list(names)
