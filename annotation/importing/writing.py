"""Writes a plan's rows, hidden behind an unpublished import."""

import os
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any

from django.db import connection, models

from annotation.importing.draft import DECISION, Codes, DraftItem, DraftRater, DraftResponse, encode_json
from annotation.importing.plan import ImportPlan
from annotation.jobs.batches import BatchWriter
from annotation.jobs.progress import Progress
from annotation.models import Decision, Fill, Import, Item, Pick, Rater, Rating, Response, Round, Standing
from annotation.storage.bulk import insert_rows, note_growth, raw_batches

Row = Sequence[Any]
_ROWS, _CHARACTERS = 4000, 4_000_000


def _split_rows(rows: Iterable[Row]) -> Iterator[list[Row]]:
    """Batches bounded in rows and in size. A row's last two values are its long texts."""
    batch, size = [], 0
    for row in rows:
        batch.append(row)
        size += len(row[-1] or "") + len(row[-2] or "")
        if len(batch) >= _ROWS or size >= _CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


@lru_cache(maxsize=4096)
def _encode_values(values: Codes) -> str:
    return encode_json(dict(values))


@lru_cache(maxsize=4096)
def _encode_orders(orders: tuple[tuple[str, Codes], ...]) -> str | None:
    return encode_json({order: dict(values) for order, values in orders}) if orders else None


def _make_handles() -> Iterator[int]:
    """As `new_handle`, without a system call for each."""
    while True:
        yield from (number >> 1 for number in memoryview(os.urandom(8192)).cast("Q"))


class ImportWriter:
    def __init__(self, record: Import, plan: ImportPlan, progress: Progress) -> None:
        self._record, self._plan, self._progress = record, plan, progress
        self._get = plan.draft.spool.get
        self._pacer = BatchWriter(record.study)
        self._now = connection.ops.adapt_datetimefield_value(record.created_at)
        self._items = [item for item in plan.draft.items.values() if not item.pk]
        # In the order of the files, which is also the spool's.
        self._responses = sorted((r for r in plan.draft.responses() if not r.pk), key=lambda r: r.place or 0)
        self._pairs = [pair for pair in plan.draft.pairs.values() if not pair.pk]
        self._rounds: dict[DraftResponse, Round] = {}
        self._done = 0
        parts = [self._items, self._responses, self._pairs, plan.fills, *plan.rounds.values()]
        parts += [rater.answers for rater in plan.raters]
        self._total = sum(map(len, parts))  # type: ignore[arg-type]

    def write(self) -> None:
        self._write_items()
        self._write_responses()
        if self._pairs:
            self._write_pairs()
        self._write_rounds()
        self._write_raters()
        fills = ((self._record.pk, *fill[:3], self._get(fill.value)) for fill in self._plan.fills)
        self._insert(Fill, "source_id item_id response_id column value", fills)

    def _insert(self, model: type[models.Model], columns: str, rows: Iterable[Row]) -> None:
        before = self._done
        for batch in _split_rows(rows):
            with self._pacer.transaction():
                insert_rows(model, columns.split(), batch)
            self._done += len(batch)
            self._progress("Storing", min(self._done, self._total), self._total)
        note_growth(model, self._done - before)

    def _learn_ids(
        self, model: type[Item | Response | Rater], rows: Sequence[DraftItem | DraftResponse | DraftRater]
    ) -> None:
        """Ids rise in the order of insertion, and only this import writes rows with its tag."""
        query = model.everything.filter(source=self._record).order_by("id").values_list("id")
        for row, (pk,) in zip(rows, (found for batch in raw_batches(query) for found in batch), strict=True):
            row.pk = pk

    def _write_items(self) -> None:
        owners, get = (self._record.pk, self._record.study_id), self._get
        texts = ((get(i.rubric) or "[]", get(i.turns) or "[]", get(i.attributes) or "{}") for i in self._items)
        keys = ((*owners, i.key, i.case, i.split, i.gold or "[]") for i in self._items)
        rows = ((*key, *text) for key, text in zip(keys, texts, strict=True))
        self._insert(Item, "source_id study_id key case split gold rubric turns attributes", rows)
        self._learn_ids(Item, self._items)

    def _write_responses(self) -> None:
        owners, get = (self._record.pk, self._record.study_id), self._get
        rows = (
            (*owners, r.item.pk, *r.arm, handle, r.failure, get(r.text), get(r.attributes) or "{}")
            for r, handle in zip(self._responses, _make_handles(), strict=False)
        )
        columns = "source_id study_id item_id system condition repeat handle failure text attributes"
        self._insert(Response, columns, rows)
        self._learn_ids(Response, self._responses)

    def _write_pairs(self) -> None:
        owners = (self._record.pk, self._record.study_id)
        keys = ((*owners, p.item.pk, *p.arm, *(side.pk for side in p.sides), p.gold or None) for p in self._pairs)
        rows = (
            (*key, handle, "", "", self._get(pair.attributes) or "{}")
            for key, pair, handle in zip(keys, self._pairs, _make_handles(), strict=False)
        )
        columns = "source_id study_id item_id system condition repeat side_a_id side_b_id pair_gold"
        self._insert(Response, f"{columns} handle failure text attributes", rows)
        self._learn_ids(Response, [*self._responses, *self._pairs])

    def _write_rounds(self) -> None:
        for (coders, rule, name), responses in self._plan.rounds.items():
            round = Round.everything.create(
                source=self._record,
                study=self._record.study,
                name=name,
                purpose=Round.Purpose.TARGETED,
                coders=coders,
                rule=rule,
            )
            self._insert(Pick, "round_id response_id answer reason", ((round.pk, r.pk, None, "") for r in responses))
            self._rounds |= dict.fromkeys(responses, round)

    def _write_raters(self) -> None:
        raters = [rater for rater in self._plan.raters if rater.kind != DECISION]
        new = [rater for rater in raters if not rater.pk]
        rows = ((self._record.pk, self._record.study_id, rater.version, rater.name, rater.kind) for rater in new)
        self._insert(Rater, "source_id study_id version name kind", rows)
        self._learn_ids(Rater, new)
        common = "source_id version_id created_at response_id"
        ratings = (row for rater in raters for row in self._list_ratings(rater))
        self._insert(Rating, f"{common} rater_id round_id standing unsure orders values failure note", ratings)
        decisions = (
            row for rater in self._plan.raters if rater.kind == DECISION for row in self._list_decisions(rater)
        )
        self._insert(Decision, f"{common} field code reason", decisions)

    def _list_ratings(self, rater: DraftRater) -> Iterator[Row]:
        common, standing = (self._record.pk, self._record.study.version.pk, self._now), Standing.INDEPENDENT.value
        for response, answer in zip(rater.responses, rater.answers, strict=True):
            round = self._rounds.get(response) if answer.round and rater.kind == "coder" else None
            if rater in self._plan.slots.get(response.pk, ()):
                round = self._plan.round
            texts = (_encode_orders(answer.orders), _encode_values(answer.values), answer.failure, answer.note)
            yield (*common, response.pk, rater.pk, round.pk if round else None, standing, False, *texts)

    def _list_decisions(self, rater: DraftRater) -> Iterator[Row]:
        common = (self._record.pk, self._record.study.version.pk, self._now)
        for response, answer in zip(rater.responses, rater.answers, strict=True):
            yield from ((*common, response.pk, key, code, answer.note) for key, code in answer.values)
