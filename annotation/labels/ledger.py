from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from annotation.codebook import Field
from annotation.codebook.pooling import Pooling
from annotation.errors import NotFound
from annotation.labels.columns import Mask, Positions
from annotation.labels.demand import load_demand, load_picks
from annotation.labels.finals import Finals, find_breaches, regroup, reopen, settle
from annotation.labels.ratings import FAILED, MISSING, CurrentDecisions, CurrentRatings, Labels
from annotation.labels.responses import Responses
from annotation.models import CodebookVersion, Decision, Rater, Rating, Round, Study
from annotation.raters import FINAL, list_raters, pick_rater, title_rater
from annotation.rounds.names import pick_round
from annotation.storage.snapshots import read_snapshot
from annotation.text import count_of, join_words


@dataclass(frozen=True)
class Tally:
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


class Ledger:
    """Every current label of a study, or of the responses in `only`, at one moment.

    Pages, scores and exports all read labels through this. Arrays line up with `responses`.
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
        scope: dict[str, object] = {} if only is None else {"response_id__in": list(only) or [0]}
        with read_snapshot():
            self._versions = list(study.versions.order_by("number"))
            if version is not None and not 1 <= version <= len(self._versions):
                raise NotFound(f"There is no codebook version {version}. The newest is {len(self._versions)}.")
            self.version = draft or self._versions[(version or 0) - 1]
            self.codebook = self.version.codebook
            self.pooling = Pooling(self._versions, self.version)
            self.responses = Responses(study, None if only is None else list(only) or [0])
            self.raters = list_raters(study)
            self.rounds = list(study.rounds.order_by("id"))
            ratings = Rating.objects.filter(**(scope or {"rater__study": study}))
            self._ratings = CurrentRatings(ratings, self.responses, self._find_whole, self.pooling.counted_versions)
            self._decisions = CurrentDecisions(Decision.objects.filter(version__study=study, **scope), self.responses)
            self._picks = load_picks(self.rounds, self.responses, scope)
            self.demand = load_demand(study, self.rounds, self._picks, self.responses, self._rated_by, scope)
        self._finals: dict[str, Finals] = {}
        self._settled: dict[str, Finals] = {}

    @property
    def coders(self) -> list[Rater]:
        """Those who have rated."""
        return [r for r in self.raters if r.kind == Rater.Kind.CODER and r.pk in self._ratings.rater_ids]

    @property
    def mappers(self) -> list[Rater]:
        return [rater for rater in self.raters if rater.kind == Rater.Kind.MAPPER]

    def title(self, rater: Rater) -> str:
        return title_rater(self.raters, rater)

    def round(self, name: str) -> Round:
        return pick_round(self.rounds, name)

    def picked(self, round: Round) -> Mask:
        return self._picks[round.pk]

    def labels(self, rater: Rater, field: Field) -> Labels:
        """What the rater itself gave."""
        if grouping := self.codebook.grouping(field.key):
            coded = self.codebook.field(grouping.field)
            return regroup(self.labels(rater, coded), grouping.positions(coded))
        labels = self._ratings.labels(rater.pk, field, self.pooling.versions(field))
        if field.only:
            labels[~self.responses.applies(field)] = MISSING
        return labels

    def rating_ids(self, rater: Rater) -> Positions:
        """The rater's current rating of each response, or -1 where they have none that counts."""
        return self._ratings.ids(rater.pk)

    def count_set_aside(self, field: Field, raters: Sequence[Rater] | None = None) -> Tally:
        """Ratings left out because they were made with other label codes."""
        field = self._find_coded(field)
        # A further field takes nothing from the ratings that came before it.
        further = field.key != self.codebook.scored.key
        before = [v.pk for v in self._versions if further and not v.codebook.find_field(field.key)]
        versions = self.pooling.versions(field) + before
        if len(versions) == len(self._versions):
            return Tally(0, 0)
        counts = Counter[str]()
        for rater in self.raters if raters is None else raters:
            counts[rater.kind] += self._ratings.count_outside(rater.pk, versions)
        return Tally(counts[Rater.Kind.CODER], counts[Rater.Kind.MAPPER])

    def count_kept(self, field: Field) -> tuple[Tally, list[str]]:
        """The labels in use that were given before the field had all its codes, and the codes that some lacked."""
        field = self._find_coded(field)
        counts, lacked = np.zeros(3, np.int64), set()
        for version, codes in self.pooling.find_unoffered(field).items():
            applies = self.responses.applies(field)
            found = [
                sum(((self._ratings.labels(rater.pk, field, [version]) >= 0) & applies).sum() for rater in raters)
                for raters in (self.coders, self.mappers)
            ]
            decided = self._decisions.read(field, [version])[1]
            found.append(((decided >= 0) & (decided == self.finals(field).decision_ids) & applies).sum())
            counts += found
            lacked |= set(codes if any(found) else ())
        return Tally(*counts.tolist()), [code for code in field.codes if code in lacked]

    def finals(self, field: Field) -> Finals:
        if grouping := self.codebook.grouping(field.key):
            coded = self.codebook.field(grouping.field)
            return self.finals(coded).grouped(grouping.positions(coded))
        if field.key not in self._finals:
            finals = self._settle(field)
            for rule in (rule for rule in self.codebook.rules if field.key in rule.keys):
                fields = [self.codebook.field(key) for key in rule.keys]
                finals = reopen(finals, find_breaches(rule, fields, [self._settle(each).labels for each in fields]))
            self._finals[field.key] = finals
        return self._finals[field.key]

    def _settle(self, field: Field) -> Finals:
        """The field by itself, before the rules between fields."""
        if field.key not in self._settled:
            votes = np.zeros((len(self.responses), len(field.outcomes)), np.int16)
            for coder in self.coders:
                labels = self.labels(coder, field)
                votes[labels >= 0, labels[labels >= 0]] += 1
            decided, ids = self._decisions.read(field, self.pooling.versions(field))
            finals = settle(votes, decided, ids, self.demand, self.responses.failed)
            self._settled[field.key] = finals.within(self.responses.applies(field)) if field.only else finals
        return self._settled[field.key]

    def source(self, name: str, field: Field) -> Labels:
        """The labels to score from `final` or a rater: a response that the system failed to give is no answer."""
        if name == FINAL:
            return self.finals(field).labels
        labels = self.labels(pick_rater(self.raters, name), field)
        labels[self.responses.failed & self.responses.applies(field)] = len(field.codes)
        return labels

    def mixture(self, names: Sequence[str], field: Field) -> tuple[Labels, Positions]:
        """Each response's label from the first source that has one, and which source that was (or -1)."""
        labels = np.full(len(self.responses), MISSING, np.int16)
        origins = np.full(len(self.responses), -1, np.int64)
        for index, name in enumerate(names):
            offered = self.source(name, field)
            origins[(labels < 0) & (offered >= 0)] = index
            labels = np.where((labels < 0) & ((offered >= 0) | (offered == FAILED)), offered, labels)
        return labels, origins

    def _rated_by(self, rater_id: int) -> Mask:
        """Where the rater's answer covers every field that applies."""
        scored = self.codebook.scored
        return self._ratings.whole(rater_id) & (
            self._ratings.labels(rater_id, scored, self.pooling.versions(scored)) >= 0
        )

    def _find_coded(self, field: Field) -> Field:
        return self.codebook.field(grouping.field) if (grouping := self.codebook.grouping(field.key)) else field

    def _find_whole(self, version: int) -> Mask:
        whole = np.ones(len(self.responses), bool)
        for only in self.pooling.find_gaps(version):
            whole &= ~self.responses.applies(self.codebook.scored.model_copy(update={"only": only}))
        return whole
