"""The one reader of a study's labels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from annotation.codebook import Field, RubricScore, Rule
from annotation.codebook.multiple import LabelGiven
from annotation.codebook.pooling import Pooling
from annotation.codebook.rubric import is_composite
from annotation.codebook.votes import Votes
from annotation.errors import NotFound
from annotation.labels.columns import FAILED, MISSING, Mask, Positions, locate
from annotation.labels.criteria import Criteria
from annotation.labels.demand import load_demand, load_requests
from annotation.labels.finals import Finals, State, find_breaches, regroup, settle, settle_together, spread
from annotation.labels.ratings import CurrentDecisions, CurrentRatings, Labels, load_orders
from annotation.labels.responses import Responses
from annotation.models import CodebookVersion, Decision, Rater, Rating, Round, Study
from annotation.names import FINAL, list_raters, pick_rater, pick_round, title_rater
from annotation.storage.locks import read_snapshot
from annotation.text import count_of, join_words


@dataclass(frozen=True)
class LabelCounts:
    """Work on one field. A mapper's labels are many and cheap, so they are never lumped with people's."""

    people: int
    mappers: int
    decisions: int = 0

    def __bool__(self) -> bool:
        return bool(self.people or self.mappers or self.decisions)

    def __str__(self) -> str:
        counts = (
            (self.people, "rating", " by people"),
            (self.decisions, "decision", ""),
            (self.mappers, "mapper label", ""),
        )
        return join_words([count_of(count, noun) + whose for count, noun, whose in counts if count])


@dataclass(frozen=True)
class SparseLabels:
    """One entry for each label or failure that a rater gave: by field, then by the rater's id, then by row."""

    rows: Positions
    fields: Positions
    """Positions in the list that was asked for, as `raters` are."""
    raters: Positions
    values: Labels
    rating_ids: Positions


@dataclass(frozen=True)
class SparseMixture:
    """One entry for each field of each response that it applies to, labelled or not: by field, then by row."""

    rows: Positions
    fields: Positions
    """Positions in the list that was asked for, as `sources` are; a source of -1 is none."""
    sources: Positions
    values: Labels


class Ledger:
    """Every current label of a study, or of the responses in `only`, at one moment.

    Pages, scores and exports all read labels through this. A plain read gives one column, which lines up with
    `responses`; a `sparse_` read gives only what exists, and is the way to go through many raters or fields.
    `version` reads the study under an earlier codebook, and `draft` as it would be under an unsaved next one.
    """

    def __init__(
        self,
        study: Study,
        only: Sequence[int] | None = None,
        *,
        version: int | None = None,
        draft: CodebookVersion | None = None,
    ) -> None:
        self.study = study
        self._finals: dict[str, Finals] = {}
        self._settled: dict[str, Finals] = {}
        self._breaches: dict[int, Positions] = {}
        self._parts: dict[tuple[object, ...], list[NDArray[Any]]] = {}
        scope: dict[str, object] = {} if only is None else {"response_id__in": list(only) or [0]}
        with read_snapshot():
            self._versions = list(study.versions.order_by("number"))
            if version is not None and not 1 <= version <= len(self._versions):
                raise NotFound(f"There is no codebook version {version}. The newest is {len(self._versions)}.")
            self.version = draft or self._versions[(version or 0) - 1]
            self.codebook = self.version.codebook
            self.pooling = Pooling(self._versions, self.version)
            self.responses = Responses(study, None if only is None else list(only) or [0], self.codebook)
            self.raters = list_raters(study)
            self.rounds = list(study.rounds.order_by("id"))
            ratings = Rating.objects.filter(**(scope or {"rater__study": study}))
            self._ratings = CurrentRatings(ratings, self.responses, self._find_whole, self.pooling.counted_versions)
            self._decisions = CurrentDecisions(Decision.objects.filter(version__study=study, **scope), self.responses)
            self.requests = load_requests(
                self.rounds, self.responses, self._ratings, self._coder_ids, self.pooling, scope
            )
            self.demand = load_demand(study, self.requests.values(), self.responses, self.list_rated(), scope)

    @cached_property
    def coders(self) -> list[Rater]:
        """Those who have rated."""
        rated = set(np.unique(self._ratings.raters).tolist())
        return [rater for rater in self.raters if rater.kind == Rater.Kind.CODER and rater.pk in rated]

    @property
    def mappers(self) -> list[Rater]:
        return [rater for rater in self.raters if rater.kind == Rater.Kind.MAPPER]

    @property
    def criteria(self) -> Criteria:
        return self.responses.criteria

    def title(self, rater: Rater) -> str:
        return title_rater(self.raters, rater)

    def round(self, name: str) -> Round:
        return pick_round(self.rounds, name)

    def picked(self, round: Round) -> Mask:
        return self.requests[round.pk].picked

    def labels(self, rater: Rater, field: Field) -> Labels:
        """What the rater itself gave."""
        found, values = self._read(field, _list_ids([rater]))
        return spread(values, self._ratings.rows[found], len(self.responses))

    def sparse_labels(self, fields: Sequence[Field], raters: Sequence[Rater]) -> SparseLabels:
        ids, ratings = _list_ids(raters), self._ratings
        fields_of, found, values = _stack([self._read(field, ids) for field in fields], 2)
        order = np.argsort(ids)
        raters_of = order[locate(ids[order], ratings.raters[found])]
        return SparseLabels(ratings.rows[found], fields_of, raters_of, values, ratings.ids[found])

    def rating_ids(self, rater: Rater) -> Positions:
        """The rater's current rating of each response, or -1 where they have none that counts."""
        own = self._ratings.by_rater.find(_list_ids([rater]))
        own = own[self._ratings.counted[own]]
        return spread(self._ratings.ids[own], self._ratings.rows[own], len(self.responses))

    def orders(self, rater: Rater, field: Field) -> Labels:
        """Pairs x 2: the rater's verdict with the sides as given, and swapped. In both, A is the stored side A."""
        ids = np.where(self.labels(rater, field) == MISSING, -1, self.rating_ids(rater))
        return load_orders(Rating.objects.filter(rater=rater), ids, field)

    @property
    def current_ids(self) -> Positions:
        """Of all ratings that count."""
        return self._ratings.ids[self._ratings.counted]

    def list_rated(self) -> tuple[Positions, Positions]:
        """The ids of coders, and of the responses where their answer covers every field that applies."""
        found, values = self._read(self.codebook.fields[0], self._coder_ids)
        found = found[self._ratings.whole[found] & (values >= 0)]
        return self._ratings.raters[found], self.responses.ids[self._ratings.rows[found]]

    def finals(self, field: Field) -> Finals:
        return self.sparse_finals(field).over_all(len(self.responses))

    def sparse_finals(self, field: Field) -> Finals:
        """Of the responses that the field applies to."""
        if source := self._find_source(field):
            return self.sparse_finals(source[0]).converted(field, source[1])
        if is_composite(field):
            return self._settle_composite(field)
        if field.key not in self._finals:
            finals = self._settle(field)
            for rule in self.codebook.rules:
                if field.key in rule.keys:
                    finals = finals.reopen(self._find_breaches(rule))
            self._finals[field.key] = finals
        return self._finals[field.key]

    def any_field(self, *states: State) -> Mask:
        """The responses that have a field in one of these states."""
        return np.asarray(self._states[:, states].any(axis=1))

    def source(self, name: str, field: Field) -> Labels:
        """The labels to score from `final` or a rater: a response that the system failed to give is no answer."""
        return self.mixture([name], field)[0]

    def mixture(self, names: Sequence[str], field: Field) -> tuple[Labels, Positions]:
        """Each response's label from the first source that has one, and which source that was (or -1)."""
        rows, sources, labels = self._mix(self._pick_sources(names), field)
        return spread(labels, rows, len(self.responses)), spread(sources, rows, len(self.responses))

    def sparse_mixture(self, names: Sequence[str], fields: Sequence[Field]) -> SparseMixture:
        sources = self._pick_sources(names)
        fields_of, rows, sources_of, values = _stack([self._mix(sources, field) for field in fields], 3)
        return SparseMixture(rows, fields_of, sources_of, values)

    def count_set_aside(self, field: Field) -> LabelCounts:
        """Ratings left out because they were made with other label codes."""
        field = self._find_coded(field)
        # A further field takes nothing from the ratings that came before it.
        further = field.key != self.codebook.fields[0].key
        before = [v.pk for v in self._versions if further and not v.codebook.find_field(field.key)]
        versions = self.pooling.versions(field) + before
        if len(versions) == len(self._versions):
            return LabelCounts(0, 0)
        kinds = (Rater.Kind.CODER, Rater.Kind.MAPPER)
        people, mappers = (_list_ids([r for r in self.raters if r.kind == kind]) for kind in kinds)
        return LabelCounts(
            self._ratings.count_outside(people, versions), self._ratings.count_outside(mappers, versions)
        )

    def count_kept(self, field: Field) -> tuple[LabelCounts, list[str]]:
        """The labels in use that were given before the field had all its codes, and the codes that some lacked."""
        field = self._find_coded(field)
        counts, lacked = np.zeros(3, np.int64), set()
        for version, codes in self.pooling.find_unoffered(field).items():
            given = (self._read(field, _list_ids(raters), [version])[1] for raters in (self.coders, self.mappers))
            finals = self.sparse_finals(field)
            decided = self._decisions.read(field, finals.rows, [version])[1]
            found = [
                *((values >= 0).sum() for values in given),
                ((decided >= 0) & (decided == finals.decision_ids)).sum(),
            ]
            counts += found
            lacked |= set(codes if any(found) else ())
        return LabelCounts(*counts.tolist()), [code for code in field.domain if code in lacked]

    def _read(self, field: Field, raters: Positions, versions: list[int] | None = None) -> tuple[Positions, Labels]:
        """Which current ratings have a label or a failure that counts for the field, and its value."""
        if source := self._find_source(field):
            found, values = self._read(source[0], raters, versions)
            return found, source[1](values)
        if is_composite(field):
            return self._read_composite(field, raters)
        found, values = self._ratings.read(field, raters, versions or self.pooling.versions(field))
        if not field.only:
            return found, values
        applies = locate(self.responses.select(field.only), self._ratings.rows[found]) >= 0
        return found[applies], values[applies]

    def _settle(self, field: Field) -> Finals:
        """The field by itself, before the rules between fields."""
        if field.key not in self._settled:
            rows, (found, values) = self.responses.select(field.only), self._read(field, self._coder_ids)
            votes = Votes(rows.searchsorted(self._ratings.rows[found[values >= 0]]), values[values >= 0], len(rows))
            decisions = self._decisions.read(field, rows, self.pooling.versions(field))
            self._settled[field.key] = settle(field, rows, votes, decisions, self.demand, self.responses.failed)
        return self._settled[field.key]

    def _list_parts(self, field: Field) -> list[Field]:
        """Those that a composite field is derived from, as `Criteria.combine` numbers them."""
        return [*self.codebook.criteria, *([] if isinstance(field, RubricScore) else [self.codebook.primary])]

    def _stack_parts(
        self, field: Field, read: Callable[[Field], tuple[NDArray[Any], ...]], *key: object
    ) -> list[NDArray[Any]]:
        """Kept, since a rubric's score for each tag reads the same grades."""
        if (key := (len(parts := self._list_parts(field)), *key)) not in self._parts:
            self._parts[key] = _stack(list(map(read, parts)), 3)
        return self._parts[key]

    def _read_composite(self, field: Field, raters: Positions) -> tuple[Positions, Labels]:
        fields, found, values, *_ = self._stack_parts(field, partial(self._read, raters=raters), raters.tobytes())
        ratings, answers = np.unique(found, return_inverse=True)
        values = self.criteria.combine(field, self._ratings.rows[found], fields, values, answers)
        kept = (values != MISSING) & self.responses.applies(field)[self._ratings.rows[ratings]]
        return ratings[kept], values[kept]

    def _mix_composite(self, sources: list[Rater | None], field: Field) -> tuple[Positions, Positions, Labels]:
        """Each grade is from the first source that has it. The whole is put down to the last source that it needed."""
        fields, rows, origins, values = self._stack_parts(field, partial(self._mix, sources), "mix", *sources)
        every, answers = np.unique(rows, return_inverse=True)
        labels, last = self.criteria.combine(field, rows, fields, values, answers), np.full(len(every), -1)
        np.maximum.at(last, answers, origins)
        labels[self.responses.failed[every]] = field.no_answer
        kept = self.responses.applies(field)[every]
        return every[kept], np.where(labels >= 0, last, -1)[kept], labels[kept]

    def _settle_composite(self, field: Field) -> Finals:
        if (key := f"#{field.key}#{getattr(field, 'tag', '')}") not in self._finals:
            (rows, _, labels), criteria = self._mix_composite([None], field), self.criteria
            found, values = self._read_composite(field, self._coder_ids)
            given = Votes(rows.searchsorted(self._ratings.rows[found[values >= 0]]), values[values >= 0], len(rows))
            counted, applies, parts = np.append(criteria.weigh(field) != 0, True), self.responses.applies(field), []
            for index, part in enumerate(map(self.sparse_finals, self._list_parts(field))):
                if len(part.rows):
                    parts.append(part.keep(counted[criteria.locate(part.rows, np.array(index))] & applies[part.rows]))
            self._finals[key] = settle_together(field, rows, labels, given, parts, self.responses.failed[rows])
        return self._finals[key]

    def _find_breaches(self, rule: Rule) -> Positions:
        """The rows whose fields, each settled by itself, break the rule."""
        if id(rule) not in self._breaches:
            fields = [self.codebook.field(key) for key in rule.keys]
            settled = [self._settle(field) for field in fields]
            rows = reduce(np.intersect1d, (finals.rows[finals.labels >= 0] for finals in settled))
            labels = [finals.labels[finals.rows.searchsorted(rows)] for finals in settled]
            self._breaches[id(rule)] = rows[find_breaches(rule, fields, labels)]
        return self._breaches[id(rule)]

    def _pick_sources(self, names: Sequence[str]) -> list[Rater | None]:
        return [None if name == FINAL else pick_rater(self.raters, name) for name in names]

    def _mix(self, sources: list[Rater | None], field: Field) -> tuple[Positions, Positions, Labels]:
        """The rows that the field applies to, and for each the first source to label it, and that label."""
        if is_composite(field):
            return self._mix_composite(sources, field)
        rows = self.responses.select(self._find_coded(field).only)
        labels, origins = np.full(len(rows), MISSING, field.dtype), np.full(len(rows), -1, np.int64)
        for index, rater in enumerate(sources):
            if rater:
                found, values = self._read(field, _list_ids([rater]))
                offered = spread(values, rows.searchsorted(self._ratings.rows[found]), len(rows))
                offered[self.responses.failed[rows]] = field.no_answer
            else:
                offered = self.sparse_finals(field).labels
            origins[(labels < 0) & (offered >= 0)] = index
            labels = np.where((labels < 0) & ((offered >= 0) | (offered == FAILED)), offered, labels)
        return rows, origins, labels

    @cached_property
    def _coder_ids(self) -> Positions:
        return _list_ids(self.coders)

    @cached_property
    def _states(self) -> Mask:
        """Responses × states: whether a field that applies is in it."""
        states = np.zeros((len(self.responses), len(State)), bool)
        for finals in map(self.sparse_finals, self.codebook.fields):
            states[finals.rows, finals.states] = True
        return states

    def _find_source(self, field: Field) -> tuple[Field, Callable[[Labels], Labels]] | None:
        """Of a field that is derived from one other: that one, and how its values convert."""
        if isinstance(field, LabelGiven):
            return field.of, field.convert
        if grouping := self.codebook.grouping(field.key):
            coded = self.codebook.field(grouping.field)
            return coded, partial(regroup, positions=grouping.positions(coded))
        return None

    def _find_coded(self, field: Field) -> Field:
        """The field that people code for it. For a composite, one of them."""
        if is_composite(field):
            return self._list_parts(field)[0 if isinstance(field, RubricScore) else -1]
        return source[0] if (source := self._find_source(field)) else field

    def _find_whole(self, version: int) -> Mask:
        whole = np.ones(len(self.responses), bool)
        for only in self.pooling.find_gaps(version):
            whole[self.responses.select(only)] = False
        return whole


def _list_ids(raters: Sequence[Rater]) -> Positions:
    return np.array([rater.pk for rater in raters], np.int64)


def _stack(parts: Sequence[tuple[NDArray[Any], ...]], width: int) -> list[NDArray[Any]]:
    """Which part each entry is from, then each of the parts' arrays end to end."""
    if not parts:
        return [np.empty(0, np.int64)] * (1 + width)
    owners = np.arange(len(parts)).repeat([len(part[0]) for part in parts])
    return [owners, *(np.concatenate(arrays) for arrays in zip(*parts, strict=True))]
