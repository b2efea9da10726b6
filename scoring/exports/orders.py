"""What a rater gave in each order in which a pair's sides were shown."""

import json

import numpy as np

from annotation.codebook import NO_ANSWER, Field
from annotation.codebook.pairs import AS_GIVEN, SWAPPED, VERDICTS, join_orders
from annotation.labels import Column, Ledger
from annotation.labels.columns import load_columns
from annotation.models import Rater, Rating


class Orders:
    def __init__(self, ledger: Ledger) -> None:
        ratings = Rating.objects.filter(rater__study=ledger.study, orders__isnull=False)
        (ids,), (texts,) = load_columns(ratings, ("id",), ("orders",))
        distinct = list(map(json.loads, texts.names))
        self._ledger = ledger
        self._by_rating = dict(zip(ids.tolist(), map(distinct.__getitem__, texts.codes.tolist()), strict=True))

    def split(self, rating_id: int, field: Field, code: str | None) -> dict[str, str | None]:
        """By order, the verdicts that a rating's `code` was joined from. Empty where they are not known."""
        orders = self._by_rating.get(rating_id) or {}
        own = {order: orders[order] for order in (AS_GIVEN, SWAPPED) if field.key in orders.get(order, ())}
        is_whole = own and join_orders(own)[field.key] == code
        return {order: values[field.key] for order, values in own.items()} if is_whole else {}

    def tabulate(self, mapper: Rater, field: Field) -> dict[str, Column]:
        """A column for each order, or none if no order of the mapper's is known.

        A failure in one order leaves both empty, or the other would pass for the mapper's verdict.
        """
        given, names = self._ledger.sparse_labels([field], [mapper]), ["", *VERDICTS, NO_ANSWER]
        codes = {order: np.zeros(len(self._ledger.responses), np.int64) for order in (AS_GIVEN, SWAPPED)}
        for row, value, pk in zip(given.rows.tolist(), given.values.tolist(), given.rating_ids.tolist(), strict=True):
            for order, code in self.split(pk, field, field.decode(value)).items() if value >= 0 else ():
                codes[order][row] = names.index(code or "")
        known = any(column.any() for column in codes.values())
        return {order: Column(column, names) for order, column in codes.items() if known}
