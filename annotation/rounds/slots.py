"""Which of a confirm round's open slots are offered.

Every response gets all its slots when it is drawn, so that each has its place in the random order. All but the first
wait in reserve, even in the random share, until there is a rating and the rounds ask for more. Whatever changes
ratings or rounds must stage the slots again, in the same transaction.
"""

import json
import random
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from django.db import connection

from annotation.labels import Ledger
from annotation.labels.demand import differs
from annotation.models import Assignment, Round, Study
from annotation.storage.bulk import raw_batches, read_values

Stage = Assignment.Stage
LOCK_STAGES = "SELECT 1 FROM annotation_round WHERE study_id = %s AND confirm IS NOT NULL ORDER BY id FOR NO KEY UPDATE"
_PUBLISHED = """
    r.purpose <> 'practice' AND NOT EXISTS (SELECT 1 FROM annotation_drawing WHERE id IN (r.drawing, x.drawing))
    AND NOT EXISTS (SELECT 1 FROM annotation_import WHERE id = r.source_id AND published_at IS NULL)
"""
_OF_RESPONSE = f"x JOIN annotation_round r ON r.id = x.round_id WHERE x.response_id = %s AND {_PUBLISHED}"
_SLOTS = f"SELECT x.id, x.coder_id, x.stage FROM annotation_assignment {_OF_RESPONSE}"
_PICKS = f"SELECT r.coders, r.overlap, r.confirm, x.marked, x.mapped FROM annotation_pick {_OF_RESPONSE}"
_RATINGS = """
    SELECT x.rater_id, x."values" FROM annotation_rating x JOIN annotation_rater r ON r.id = x.rater_id
    WHERE x.response_id = %s AND r.kind = 'coder' AND x.standing = 'independent'
    AND NOT EXISTS (SELECT 1 FROM annotation_import WHERE id = x.source_id AND published_at IS NULL)
    ORDER BY x.id
"""


def order_stages(round: Round) -> list[str | None]:
    """Where to look for a coder's next slot. A coin decides, so that second looks never come in a block."""
    return random.sample([Stage.FIRST.value, Stage.FURTHER.value], 2) if round.confirm else [None]


def lock_stages(study: Study) -> None:
    """Take it before any slot, so that two saves cannot each miss the other. SQLite's one write lock already does."""
    if connection.features.has_select_for_update:
        read_values(LOCK_STAGES, [study.pk])


def stage_slots(study: Study, only: list[int] | None = None) -> None:
    """Of every response, or of those with the ids in `only`."""
    rounds = Round.objects.filter(study=study).exclude(purpose=Round.Purpose.PRACTICE)
    if not rounds.exclude(confirm=None).exists():
        return
    ledger, slots, raters = Ledger(study, only), defaultdict(list), defaultdict(set)
    query = Assignment.objects.filter(round__in=rounds, **({"response__in": only} if only else {}))
    for batch in raw_batches(query.values_list("response_id", "id", "coder_id", "stage")):
        for pk, *slot in batch:
            slots[pk].append(tuple(slot))
    for rater, pk in zip(*(ids.tolist() for ids in ledger.list_rated()), strict=True):
        raters[pk].add(rater)
    demand = ledger.demand
    columns = (column[demand.confirming].tolist() for column in (ledger.responses.ids, demand.fixed, demand.coders))
    _store(
        change
        for pk, fixed, asked in zip(*columns, strict=True)
        for change in _find_changes(slots[pk], raters[pk], fixed, asked)
    )


def stage_response(study: Study, pk: int) -> None:
    """`stage_slots` for a coder's save, in plain SQL unless some labels have gone out of use."""
    slots = read_values(_SLOTS, [pk])
    if not any(stage and not coder for _, coder, stage in slots):
        return
    if len(study.pooling.whole_versions) < len(study.history):
        return stage_slots(study, [pk])
    latest = {rater: json.loads(values) for rater, values in read_values(_RATINGS, [pk])}
    answers = {rater: values for rater, values in latest.items() if values}  # a withdrawal has none
    keys, fixed, asked = {field.key for field in study.codebook.fields}, 0, 0
    for coders, overlap, confirm, marked, mapped in read_values(_PICKS, [pk]):
        contested = confirm and any(
            differs(values, json.loads(mapped), keys, study.codebook) for values in answers.values()
        )
        own = coders if marked or contested or not (overlap or confirm) else 1
        fixed, asked = max(fixed, 1 if confirm else own), max(asked, own)
    _store(_find_changes(slots, set(answers), fixed, asked))


def _find_changes(slots: list[tuple[Any, ...]], raters: set[int], fixed: int, asked: int) -> Iterator[tuple[str, int]]:
    """The new stage and the id of each of one response's open slots that has to move."""
    people = raters | {coder for _, coder, _ in slots if coder}
    ordinary = sum(not coder and not stage for _, coder, stage in slots)
    wanted = (asked if raters else fixed) - len(people) - ordinary
    for place, (pk, stage) in enumerate(sorted((pk, stage) for pk, coder, stage in slots if stage and not coder)):
        due = Stage.RESERVE if place >= wanted else Stage.FURTHER if raters else Stage.FIRST
        if due != stage:
            yield due.value, pk


def _store(changes: Iterable[tuple[str, int]]) -> None:
    if changes := list(changes):
        with connection.cursor() as cursor:
            cursor.executemany("UPDATE annotation_assignment SET stage = %s WHERE id = %s", changes)
