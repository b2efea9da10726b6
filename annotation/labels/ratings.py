"""Which ratings and decisions are current: as sparse arrays for the ledger, and as conditions for queries."""

import json
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property
from typing import Any

import numpy as np
from django.db.models import Exists, OuterRef, Q, QuerySet, TextField
from django.db.models.fields.json import KeyTextTransform
from django.db.models.functions import Cast, Coalesce
from django.db.models.lookups import In, Regex
from numpy.typing import NDArray

from annotation.codebook import Field
from annotation.codebook.pairs import AS_GIVEN, SWAPPED
from annotation.codebook.rubric import POSITION
from annotation.labels.columns import FAILED, MISSING, Index, Mask, Positions, load_columns, locate
from annotation.labels.responses import Responses
from annotation.matching import fold_name, fold_value, is_whole_number
from annotation.models import Decision, Rating, Response, Standing, Study

Labels = NDArray[Any]
"""Values as their field encodes them, or MISSING, or FAILED."""
_SET_ASIDE, _IN_PART, _WHOLE = range(3)
_WITHDRAWAL = Q(values={})


def encode_labels(field: Field, codes: Iterable[str | None]) -> Labels:
    values = (FAILED if code is None else field.encode(code) for code in codes)
    return np.array([MISSING if value is None else value for value in values], field.dtype)


def load_orders(query: QuerySet[Rating], ids: Positions, field: Field) -> Labels:
    """For each of these ratings of pairs, a row of its verdicts as given and swapped; MISSING where it has none."""
    (known,), (orders,) = load_columns(query.filter(orders__isnull=False).order_by("id"), ("id",), ("orders",))
    distinct = [*(json.loads(text) or {} for text in orders.names), {}]
    codes = (each.get(order, {}).get(field.key, "") for each in distinct for order in (AS_GIVEN, SWAPPED))
    return encode_labels(field, codes).reshape(-1, 2).take(np.append(orders.codes, -1)[locate(known, ids)], axis=0)


def _last_of_each(keys: Positions) -> Positions:
    return len(keys) - 1 - np.unique(keys[::-1], return_index=True)[1]


def _pick_current(keys: Positions, ranks: NDArray[np.int8], withdrawn: Mask) -> Positions:
    """Of each key's ratings, oldest first: the last of the highest rank, from its last withdrawal on."""
    live = np.arange(len(keys))
    if withdrawn.any():
        groups, starts = np.unique(keys, return_inverse=True)[1], np.zeros(len(keys), np.int64)
        np.maximum.at(starts, groups[withdrawn], live[withdrawn])
        live = live[live >= starts[groups]]
    live = live[np.argsort(ranks[live], kind="stable")]
    return live[_last_of_each(keys[live])]


class CurrentRatings:
    """Each rater's latest whole rating of each response; or else their latest that counts for some field.

    Failing both, their latest is held as set aside. A withdrawal ends all before it, under any codebook.
    The arrays hold one entry for each, by rater and then by row.
    `find_whole` gives the responses for which an answer under a version is whole; `counted` versions count at all.
    """

    def __init__(
        self, query: QuerySet[Rating], responses: Responses, find_whole: Callable[[int], Mask], counted: list[int]
    ) -> None:
        query = query.filter(standing=Standing.INDEPENDENT)
        (ids, response_ids, raters, versions), (values,) = load_columns(
            query, ("id", "response_id", "rater_id", "version_id"), ("values",)
        )
        # Ratings repeat themselves, so each distinct answer is parsed once, and filed under the fields that it has.
        self._codes: dict[str, dict[int, str | None]] = defaultdict(dict)
        empty = np.ones(len(values.names), bool)
        for number, answer in enumerate(map(json.loads, values.names)):
            empty[number] = not answer
            for key, code in answer.items():
                self._codes[key][number] = code
        self._texts = values.names
        self._encoded: dict[str, tuple[Positions, Labels]] = {}
        withdrawn = empty[values.codes]
        rows = responses.rows_of(response_ids)
        ranks = np.full(len(ids), _SET_ASIDE, np.int8)
        for version in counted:
            own = (versions == version) & (rows >= 0) & ~withdrawn
            ranks[own] = np.where(find_whole(version)[rows[own]], _WHOLE, _IN_PART)
        order = np.argsort(ids)
        order = order[rows[order] >= 0]
        latest = order[_pick_current(raters[order] * len(responses) + rows[order], ranks[order], withdrawn[order])]
        self.ids, self.rows, self.raters = ids[latest], rows[latest], raters[latest]
        self._versions, self._answers = versions[latest], values.codes[latest]
        self._withdrawn, self.whole = withdrawn[latest], ranks[latest] == _WHOLE
        self.counted = (ranks[latest] > _SET_ASIDE) | self._withdrawn
        self.by_rater = Index(self.raters)

    @cached_property
    def _by_answer(self) -> Index:
        return Index(self._answers)

    def read(self, field: Field, raters: Positions, versions: list[int]) -> tuple[Positions, Labels]:
        """Which of these raters' ratings answer the field under one of the versions, and their values."""
        if field.key not in self._encoded:
            codes = self._codes.get(field.key, {})
            self._encoded[field.key] = np.fromiter(codes, np.int64), encode_labels(field, codes.values())
        answers, values = self._encoded[field.key]
        # From the side that has fewer: a criterion has few of a mapper's ratings, and a coder few of a field's.
        if field.only and self._by_answer.count(answers) < self.by_rater.count(raters):
            found = self._by_answer.find(answers)
            found = found[np.isin(self.raters[found], raters)]
        else:
            found = self.by_rater.find(raters)
        places = locate(answers, self._answers[found])
        kept = (places >= 0) & np.isin(self._versions[found], versions)
        found, values = found[kept], values[places[kept]]
        return found[values != MISSING], values[values != MISSING]

    def list_answers(self, raters: Positions, within: Mask) -> Iterator[tuple[int, int, int, dict[str, str]]]:
        """The id, row, version and values of these raters' ratings of some responses."""
        own, parse = self.by_rater.find(raters), cache(lambda number: json.loads(self._texts[number]))
        own = own[within[self.rows[own]]]
        columns = (column[own].tolist() for column in (self.ids, self.rows, self._versions, self._answers))
        return ((pk, row, version, parse(answer)) for pk, row, version, answer in zip(*columns, strict=True))

    def count_outside(self, raters: Positions, versions: list[int]) -> int:
        own = self.by_rater.find(raters)
        return int(np.count_nonzero(~np.isin(self._versions[own], versions) & ~self._withdrawn[own]))


class CurrentDecisions:
    """The latest decision on each field of each response."""

    def __init__(self, query: QuerySet[Decision], responses: Responses) -> None:
        (self._ids, response_ids, self._versions), (self._fields, self._codes) = load_columns(
            query.order_by("id"), ("id", "response_id", "version_id"), ("field", "code")
        )
        self._rows = responses.rows_of(response_ids)

    def read(self, field: Field, rows: Positions, versions: list[int]) -> tuple[Labels, Positions]:
        """At each of the rows, the decided value and the decision's id."""
        labels, ids = np.full(len(rows), MISSING, field.dtype), np.full(len(rows), -1, np.int64)
        if len(own := self._fields.find([field.key])):
            own = own[np.isin(self._versions[own], versions) & (locate(rows, self._rows[own]) >= 0)]
            latest = own[_last_of_each(self._rows[own])]
            codes, inverse = np.unique(self._codes.codes[latest], return_inverse=True)
            places = locate(rows, self._rows[latest])
            labels[places] = encode_labels(field, (self._codes.names[code] for code in codes))[inverse]
            ids[places] = self._ids[latest]
        return labels, ids


def is_whole(study: Study) -> Q:
    """Matches a rating whose version asked every field that now applies to its response."""
    pooling = study.pooling
    whole = Q(version__in=(versions := pooling.whole_versions))
    if len(versions) == len(study.history):
        return whole
    for version in study.history:
        if (gaps := pooling.find_gaps(version.pk)) and all(gaps):
            left_open = Response.everything.filter(_match_any(study, gaps), pk=OuterRef("response_id"))
            whole |= Q(~Exists(left_open), version=version.pk)
    # A withdrawal holds under any codes, though it is not itself matched.
    return Q(whole, ~Exists(_select_later().filter(_WITHDRAWAL).exclude(version__in=versions)))


def is_current(study: Study) -> Q:
    """Matches a rater's latest whole rating of a response, or else their latest that counts for some field."""
    given, later, pooling = Q(standing=Standing.INDEPENDENT) & ~_WITHDRAWAL, _select_later(), study.pooling
    whole = given & is_whole(study)
    current = Q(whole, ~Exists(later.filter(whole | _WITHDRAWAL)))
    if (versions := pooling.counted_versions) != pooling.whole_versions:
        counted = Q(version__in=versions)
        better = _select_own().filter(whole, ~Exists(later.filter(_WITHDRAWAL)))
        current |= Q(given, counted, ~Exists(later.filter(counted | _WITHDRAWAL)), ~Exists(better))
    return current


def _select_own() -> QuerySet[Rating]:
    return Rating.objects.filter(response=OuterRef("response"), rater=OuterRef("rater"), standing=Standing.INDEPENDENT)


def _select_later() -> QuerySet[Rating]:
    return _select_own().filter(pk__gt=OuterRef("pk"))


def _match_any(study: Study, conditions: list[dict[str, tuple[str, ...]]]) -> Q:
    """`Field.applies_to` in SQL, which cannot fold a spelling, and so is given each."""
    files = (file for files in study.imports.values_list("files", flat=True) for file in files)
    imported = sorted({name for file in files for name in file.get("attributes", ())})
    matches = Q()
    for only in conditions:
        if POSITION in only:
            matches |= Q((f"item__rubric__{int(only[POSITION][0]) - 1}__isnull", False))
        else:
            matches |= Q(*(_match_values(_read_attribute(name, imported), values) for name, values in only.items()))
    return matches


def _read_attribute(name: str, imported: list[str]) -> Coalesce:
    keys = dict.fromkeys([name, *(other for other in imported if fold_name(other) == fold_name(name))])
    holders = ("attributes", "item__attributes")
    return Coalesce(*(Cast(KeyTextTransform(key, holder), TextField()) for holder in holders for key in keys))


def _match_values(attribute: Coalesce, values: tuple[str, ...]) -> Q:
    forms = {form for value in values for form in (value, fold_value(value), unicodedata.normalize("NFD", value))}
    numbers = "|".join(fold_value(value) for value in values if is_whole_number(value))
    return Q(In(attribute, sorted(forms))) | (Q(Regex(attribute, rf"^\+?({numbers})(\.0+)?$")) if numbers else Q())
