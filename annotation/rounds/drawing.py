"""Writes a round's rows in short transactions, hidden until the last one, and sweeps away those never shown."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from typing import Any

import numpy as np
from django.db import DatabaseError, connection
from django.db.models import Max, Q

from annotation.errors import Refusal
from annotation.jobs.batches import BatchWriter
from annotation.jobs.priority import coders_come_first
from annotation.labels.columns import Mask, Positions, load_columns
from annotation.models import Assignment, Drawing, Pick, Round, Study
from annotation.storage.bulk import delete_with_dependants, insert_rows, note_growth, writing_in_bulk
from annotation.storage.locks import try_lock
from annotation.studies import changing


@contextmanager
def lock_rounds(study: Study, *, wait: bool = True) -> Iterator[None]:
    """One at a time may draw, or take away what a draw chooses among."""
    with try_lock(f"rounds:{study.pk}", wait=wait) as held:
        if not held:
            raise Refusal("A round is being drawn. Try again when it has finished.")
        _sweep(study)
        try:
            yield
        finally:
            with suppress(DatabaseError):  # what cannot go now stays hidden until the next sweep
                _sweep(study)


def begin_drawing(study: Study) -> Drawing:
    """Call only under `lock_rounds`. To show the rows that carry it, delete it in a `changing` transaction."""
    with changing(study):
        return Drawing.objects.create(study=study)


def write_picks(drawing: Drawing, round: Round, rows: Iterable[tuple[Any, ...]], columns: Sequence[str] = ()) -> None:
    """Each row is a response's id, for practice its answer, as JSON, and the reason, and then any other `columns`."""
    _write(drawing, round, Pick, ("response_id", "answer", "reason", *columns), rows)


def count_lacking(
    study: Study, round: Round, ids: Positions, marked: Mask, without: Round | None = None
) -> tuple[Positions, Positions]:
    """The slots that each response still needs, at once and in reserve.

    A rating counts once across rounds, so theirs serve this one too.
    """
    none = np.zeros(len(ids), np.int64)
    if round.purpose == Round.Purpose.PRACTICE:
        return none, none
    rounds = Round.everything.filter(study=study).exclude(purpose=Round.Purpose.PRACTICE)
    slots = Assignment.everything.filter(round__in=rounds.exclude(pk=without.pk) if without else rounds)
    if not round.confirm:
        slots = slots.exclude(coder=None, stage__in=(Assignment.Stage.RESERVE, Assignment.Stage.FURTHER))
    (others,), _ = load_columns(slots, ("response_id",))
    others.sort()
    have = np.searchsorted(others, ids, "right") - np.searchsorted(others, ids, "left")
    lacking = np.maximum(np.where(marked | (not round.overlap), round.coders, 1) - have, 0)
    reserve = lacking - (have == 0) if round.confirm else none
    return lacking - reserve, reserve


def write_slots(drawing: Drawing, round: Round, ids: Positions, without: Round | None = None) -> None:
    """After the picks, and in an order that nothing else predicts, which is the order in which coders get them."""
    (marked,), _ = load_columns(Pick.everything.filter(round=round, marked=True), ("response_id",))
    lacking, reserve = count_lacking(drawing.study, round, ids, np.isin(ids, marked), without)
    start = 1 + (round.assignments.aggregate(last=Max("slot"))["last"] or 0)
    first = Assignment.Stage.FIRST.value if round.confirm else None
    order, later = np.random.default_rng().permutation(len(ids)), Assignment.Stage.RESERVE.value
    rows = (
        (pk, start + number, first if number < now else later)
        for pk, now, total in zip(*(map(int, each[order]) for each in (ids, lacking, lacking + reserve)), strict=True)
        for number in range(total)
    )
    _write(drawing, round, Assignment, ("response_id", "slot", "stage"), rows)


def _write(
    drawing: Drawing,
    round: Round,
    model: type[Pick | Assignment],
    columns: Sequence[str],
    rows: Iterable[tuple[Any, ...]],
) -> None:
    tagged = ((drawing.pk, round.pk, *row) for row in rows)
    with nullcontext() if coders_come_first() else writing_in_bulk():  # which would leave the checkpoints to saves
        count = BatchWriter(drawing.study).write(tagged, partial(insert_rows, model, ("drawing", "round_id", *columns)))
    note_growth(model, count)


def _sweep(study: Study) -> None:
    for drawing in Drawing.objects.filter(study=study):
        writer, rounds = BatchWriter(), Round.everything.filter(study=study)
        hidden = rounds.filter(drawing=drawing.pk)
        for model in (Assignment, Pick):
            rows = model.everything.filter(Q(drawing=drawing.pk) | Q(round__in=hidden), round__in=rounds)
            (ids,), _ = load_columns(rows.order_by("id"), ("id",))
            writer.write(map(int, ids), partial(_delete, model))
        with writer.transaction():
            delete_with_dependants(hidden)
            drawing.delete()


def _delete(model: type[Pick | Assignment], ids: list[int]) -> None:
    with connection.cursor() as cursor:  # in SQL, because Django's delete takes longer to build than to run
        cursor.execute(f"DELETE FROM {model._meta.db_table} WHERE id IN ({', '.join(map(str, ids))})")
