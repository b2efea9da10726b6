"""A study's responses as columns, without their text."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from typing import Any

import numpy as np
from django.db.models import Case, Q, QuerySet, When
from numpy.typing import NDArray

from annotation.codebook import ChoiceField, Codebook, Field
from annotation.codebook.pairs import name_pair
from annotation.codebook.rubric import EXAMPLE_TAGS, POSITION, Criterion, is_composite
from annotation.errors import NotFound, suggest
from annotation.labels.columns import Column, Mask, Positions, load_columns, locate, natural_order
from annotation.labels.criteria import Criteria
from annotation.matching import find_spelling, fold_name, fold_value
from annotation.models import Item, Response, Study
from annotation.models.data import read_attribute
from annotation.storage.bulk import raw_batches

COLUMNS = ("system", "condition", "repeat", "item", "case", "split", "gold")
PAIR_COLUMNS = ("system_a", "system_b")
FEW_VALUES, SHORT_VALUE = 60, 80


@dataclass(frozen=True)
class Gold:
    """The labels of a choice that each response's gold accepts."""

    sets: Mask
    """Distinct sets × labels."""
    codes: Positions
    """Each response's row in `sets`."""

    @property
    def known(self) -> Mask:
        return np.asarray(self.sets.any(axis=1))[self.codes]

    def accepts(self, labels: NDArray[Any]) -> Mask:
        """Never no answer, nor a label that is missing."""
        listed = (labels >= 0) & (labels < self.sets.shape[1])
        accepted: Mask = listed & self.sets[self.codes, np.where(listed, labels, 0)]
        return accepted


class Sides:
    """The two responses of each pair. Arrays are pairs x 2, with side A first."""

    def __init__(self, ids: Positions, responses: QuerySet[Response]) -> None:
        (known, failed), (systems,) = load_columns(
            _mark_failed(responses.order_by("id")), ("id", "failed"), ("system",)
        )
        rows = known.searchsorted(ids)
        used, codes = np.unique(systems.codes[rows], return_inverse=True)
        self.names = sorted((systems.names[code] for code in used), key=natural_order)
        places = {name: place for place, name in enumerate(self.names)}
        self.ids = ids
        self.systems = np.array([places[systems.names[code]] for code in used], np.int64)[codes].reshape(ids.shape)
        """Positions in `names`."""
        self.failed: Mask = failed[rows].astype(bool)
        self.system_a, self.system_b = (Column(side, self.names) for side in self.systems.T)

    @cached_property
    def matchups(self) -> Column:
        """Each pair's two systems, whichever is side A."""
        couples, codes = np.unique(np.sort(self.systems, axis=1) @ [len(self.names), 1], return_inverse=True)
        names = (map(self.names.__getitem__, divmod(couple, len(self.names))) for couple in couples.tolist())
        return Column(codes, [name_pair(*each) for each in names])

    def involving(self, system: str) -> Mask:
        return self.system_a.equals(system) | self.system_b.equals(system)


def _mark_failed(responses: QuerySet[Response]) -> "QuerySet[Any]":
    return responses.annotate(failed=Case(When(~Q(failure=""), then=1), default=0))


class Responses:
    """Row i of every array is one response, in id order. In a study of pairs it is one pair, which has `sides`."""

    def __init__(self, study: Study, only: Sequence[int] | None = None, codebook: Codebook | None = None) -> None:
        self._codebook = codebook or study.codebook
        self._responses = Response.objects.filter(study=study).order_by("id")
        self._items = Item.objects.filter(study=study).order_by("id")
        if only is not None:
            self._responses = Response.objects.filter(id__in=only, item__study=study).order_by("id")
            self._items = Item.objects.filter(id__in=self._responses.values("item_id")).order_by("id")
        numbers: tuple[str, ...] = ("id", "item_id", "failed")
        texts: tuple[str, ...] = COLUMNS[:3]
        if self._codebook.on_pairs:
            self._responses = self._responses.filter(side_a__isnull=False)
            numbers, texts = (*numbers, "side_a", "side_b"), (*texts, "pair_gold")
        (self.ids, item_ids, failed, *sides), own = load_columns(_mark_failed(self._responses), numbers, texts)
        (self._item_ids,), (keys, cases, splits, golds) = load_columns(
            self._items, ("id",), ("key", "case", "split", "gold")
        )
        self._attributes: dict[str, Column] = {}
        self._spellings: dict[str, dict[str, str]] = {}
        self._applying: dict[tuple[Any, ...], Positions] = {(): np.arange(len(self.ids))}
        self._item_rows = np.searchsorted(self._item_ids, item_ids)
        self._golds = golds.take(self._item_rows)
        self.failed: Mask = failed.astype(bool)
        """The system gave no answer, or either of a pair's did."""
        self.system, self.condition, self.repeat = own[:3]
        self.blocks = [self.system, self.condition]
        """What a sample is drawn and weighted within. A pair belongs to two systems, so all systems share one."""
        self.sides: Sides | None = None
        if sides:
            ids, theirs = np.column_stack(sides), Response.objects.filter(study=study)
            self.sides = Sides(
                ids, theirs if only is None else Response.objects.filter(id__in=[0, *ids.ravel().tolist()])
            )
            self.failed, self.blocks[0] = self.sides.failed[:, 0] | self.sides.failed[:, 1], Column(0 * self.ids, [""])
            self._golds = Column.of(text or "[]" for text in own[3].names).take(own[3].codes)
        self.item = keys.take(self._item_rows)
        self.case = Column.of(cases[row] or keys[row] for row in range(len(self._item_ids))).take(self._item_rows)
        self.split = splits.take(self._item_rows)
        self.gold = Column(self._golds.codes, ["/".join(json.loads(text)) for text in self._golds.names])

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def split_names(self) -> list[str]:
        return list(filter(None, self.split.present()))

    def rows_of(self, ids: Iterable[int] | Positions) -> Positions:
        """Where those responses are; -1 for one that is not here."""
        return locate(self.ids, ids if isinstance(ids, np.ndarray) else np.fromiter(ids, np.int64))

    def mask_of(self, ids: Iterable[int] | Positions) -> Mask:
        mask = np.zeros(len(self), bool)
        rows = self.rows_of(ids)
        mask[rows[rows >= 0]] = True
        return mask

    def read_gold(self, field: Field) -> Gold:
        """Only one label out of a list can be gold."""
        if not isinstance(choice := field, ChoiceField):
            return Gold(np.zeros((1, 1), bool), np.zeros(len(self), np.int64))
        sets = np.zeros((len(self._golds.names), len(choice.outcomes)), bool)
        for index, text in enumerate(self._golds.names):
            for code in filter(None, map(choice.match, json.loads(text))):
                sets[index, choice.encode(code)] = True
        return Gold(sets[:, :-1], self._golds.codes)

    def select(self, only: Mapping[str, tuple[str, ...]]) -> Positions:
        """The rows that meet a field's `only`, in order."""
        if (key := tuple(only.items())) not in self._applying:
            first, *others = (self._find_values(name, values) for name, values in key)
            self._applying[key] = reduce(np.intersect1d, others, first)
        return self._applying[key]

    def _find_values(self, name: str, values: Iterable[str]) -> Positions:
        if name == POSITION:
            return np.flatnonzero(self._rubric_sizes >= min(map(int, values)))
        column, spellings = self._attribute(name), self._spellings[name]
        return column.find(spellings.get(fold_value(value), value) for value in values)

    @cached_property
    def _rubrics(self) -> list[list[Criterion]]:
        """Of each item."""
        given = self._items.values_list("id", "rubric").iterator(2000) if self._codebook.rubric else ()
        rubrics = dict(given)
        return [rubrics.get(pk, []) for pk in self._item_ids.tolist()]

    @cached_property
    def _rubric_sizes(self) -> Positions:
        return np.array(list(map(len, self._rubrics)), np.int64)[self._item_rows]

    @cached_property
    def criteria(self) -> Criteria:
        tags = partial(self._attribute, EXAMPLE_TAGS)
        return Criteria(self._codebook, self.select, self._rubrics, self._item_rows, tags)

    def rows_with(self, field: Field) -> Positions:
        """Those that the field is coded, or derived, for."""
        return self.criteria.select(field) if is_composite(field) else self.select(field.only)

    def applies(self, field: Field) -> Mask:
        applies = np.zeros(len(self), bool)
        applies[self.rows_with(field)] = True
        return applies

    def column(self, name: str) -> Column:
        """One of COLUMNS, or an attribute: the response's own, else its item's."""
        if name in COLUMNS:
            found: Column = getattr(self, name)
            return found
        if self.sides and name in PAIR_COLUMNS:
            return self.sides.system_a if name == PAIR_COLUMNS[0] else self.sides.system_b
        if any((column := self._attribute(name)).names):
            return column
        if own := find_spelling(name, COLUMNS, fold_name):
            return self.column(own)
        raise NotFound(f"There is no attribute {name!r}. {suggest(name, [*COLUMNS, *self.attribute_names])}")

    def find_equal(self, name: str, value: str) -> Mask:
        """For a limit that a user typed. A system's pairs are those with it on either side."""
        what = f"{self._codebook.unit} has {name} ="
        if self.sides and fold_name(name) == "system" and value not in self.system.names:
            either = Column(self.sides.systems.ravel(), self.sides.names)
            return self.sides.involving(either.require(value, what))
        column = self.column(name)
        return column.equals(column.require(value, what))

    def _attribute(self, name: str) -> Column:
        if name not in self._attributes:
            own, inherited = _read_attribute(self._responses, name), _read_attribute(self._items, name)
            pairs = zip(self.ids.tolist(), self._item_ids[self._item_rows].tolist(), strict=True)
            given = Column.of(own.get(pk) or inherited.get(item, "") for pk, item in pairs)
            # Each value goes by its shortest spelling, so that 1 and 1.0 are one group.
            longest_first = sorted(given.names, key=lambda text: (len(text), text), reverse=True)
            spellings = self._spellings[name] = {fold_value(text): text for text in longest_first}
            self._attributes[name] = Column.of(spellings[fold_value(text)] for text in given.names).take(given.codes)
        return self._attributes[name]

    @cached_property
    def _seen(self) -> dict[str, set[str] | None]:
        """Each attribute's values, or None once they are many or long."""
        seen: dict[str, set[str] | None] = {}
        for query in (self._items, self._responses):
            for batch in raw_batches(query.values_list("attributes"), 500):
                for attributes in json.loads(f"[{','.join({text for (text,) in batch})}]"):  # one parse a batch
                    for name in attributes:
                        if name not in seen:
                            seen[name] = set()
                        if (values := seen[name]) is not None:
                            values.add(text := read_attribute(attributes, name))
                            if len(values) > FEW_VALUES or len(text) > SHORT_VALUE:
                                seen[name] = None
        return seen

    @cached_property
    def attribute_names(self) -> list[str]:
        return sorted({fold_name(name): name for name in sorted(self._seen)}.values())

    @property
    def few_values(self) -> dict[str, list[str]]:
        """Of the attributes whose values are few and short enough to choose from, and on the whole no one item's."""
        seen, most = ((name, self._seen[name]) for name in self.attribute_names), max(2, len(self._item_ids) // 3)
        return {name: sorted(values - {""}) for name, values in seen if values and len(values) <= most}


def _read_attribute(query: "QuerySet[Any]", name: str) -> dict[int, str]:
    rows = query.values_list("id", "attributes").iterator(2000)
    return {pk: value for pk, attributes in rows if (value := read_attribute(attributes, name))}
