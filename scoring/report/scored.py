"""The analyses of one scored field, each run once, and the choice of the figures to publish."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Literal

import numpy as np

from annotation.codebook import Field, MultipleField, RubricScore
from annotation.codebook.rubric import Untrapped, is_composite
from annotation.labels import Ledger, State
from annotation.models import Rater
from annotation.names import FINAL, split_version
from annotation.text import join_words
from scoring.analyses.audit import Audit, audit_mapper
from scoring.analyses.contrasts import Contrast
from scoring.analyses.corrected import correct_systems
from scoring.analyses.measures import chain_mappers
from scoring.analyses.pairs import rank_boards
from scoring.analyses.scope import TAG, Scope, find_breakdown
from scoring.analyses.scores import list_headlines, score_systems
from scoring.analyses.sources import find_audited_mapper
from scoring.analyses.units import pool_criteria
from scoring.display.table import for_new_cases
from scoring.figures.coefficients import find_lead
from scoring.figures.contrasts import CONTRAST
from scoring.figures.corrected import Corrected
from scoring.figures.rows import Figures, Key, Place, Results, Row
from scoring.report.words import Words, name_statistic
from scoring.stats.pairs import STRENGTH
from scoring.stats.statistic import Statistic

Kind = Literal["corrected", "people", "mapper"]
KINDS: tuple[Kind, ...] = ("corrected", "people", "mapper")
"""In order of preference."""
FEWEST_TAGGED = 3
"""The items that a tag needs, to be reported."""


@dataclass(frozen=True)
class Entry:
    """One system's line of the leaderboard. Its rows, by statistic, have their intervals for new cases."""

    place: Place
    kind: Kind
    rows: dict[str, Row]
    bounds: list[Row]
    """Of the first statistic, while disputes are open."""

    @property
    def lead(self) -> Row:
        return next(iter(self.rows.values()))

    @property
    def value(self) -> float:
        values = [row.value or 0 for row in self.bounds or [self.lead]]
        return round(sum(values) / len(values), 12)


def has_figure(row: Row) -> bool:
    """A value, or bounds on it."""
    return row.value is not None or row.low is not None


def is_adjusted(row: Row) -> bool:
    """For several pairs."""
    return (row.level or 0) > 0.951


def represents(row: Row) -> bool:
    """Whether a figure from people's labels stands for all responses."""
    return row.value is not None and row.basis in ("all", "sample")


def count_compared(figures: Figures) -> int:
    return lead.n if (lead := find_lead(figures)) else 0


def read_check(audit: Audit) -> dict[Place, Figures]:
    """The mapper against final labels, where they can be compared: design-weighted if the sample calls for it."""
    places = {place: own.under(*audit.sample.lead.prefix) for place, own in audit.results.by_place().items()}
    return {place: own for place, own in places.items() if count_compared(own)}


def name_mapper(ledger: Ledger, title: str, *, quoted: bool = False) -> str:
    """As a paper would: with its version in words, and only where there are several."""
    name, version = split_version(title)
    several = sum(mapper.name == name for mapper in ledger.mappers) > 1
    return (f"“{name}”" if quoted else name) + f" (version {version})" * bool(version and several)


@dataclass(frozen=True)
class Brief:
    """What all the fields of a report share."""

    mappers: dict[str, Rater]
    """By their titles."""
    audits: dict[tuple[str, str], Audit]
    """Those made so far, by mapper and field."""
    contrast: Contrast | None = None
    all_pairs: bool = False
    quick: bool = False
    """Scores are not broken down and, except of pairs, only a field's first statistic is corrected."""


class Scored:
    """A source of labels is FINAL, or the title of a mapper; or of two, where a score needs verdicts and grades."""

    def __init__(self, scope: Scope, brief: Brief) -> None:
        self.scope, self.ledger, self.field, self.brief = scope, scope.ledger, scope.field, brief
        self.noun, self.words, self.statistics = self.ledger.codebook.subject, Words.of(self.field), scope.statistics
        self.lead, self.ranks = self.statistics[0], not isinstance(self.field, MultipleField)
        """Of several labels' shares, none comes first."""
        self.on_pairs = self.ledger.codebook.on_pairs
        self.headlines = list_headlines(self.statistics) if self.ranks else self.statistics
        if self.on_pairs:  # the strength ranks them
            self.headlines = sorted(self.statistics, key=lambda each: each.key != STRENGTH)
        self.is_measure = self.field.derived and any(m.key == self.field.key for m in self.ledger.codebook.measures)
        """Its uncorrected figures are among the codebook's measures."""
        self.apart = False
        """The report is about other fields too, so this one must be named."""
        chains = [[title] for title in brief.mappers]
        if isinstance(self.field, Untrapped):
            chains = chain_mappers(self.ledger, list(brief.mappers.values()))
        self._chains = {
            ",".join(names): names
            for names in chains
            if (self.ledger.mixture(names, self.field)[0][scope.answered] >= 0).any()
        }
        self.scorers = list(self._chains)
        self.sources = [FINAL] * scope.has_final_labels() + self.scorers
        self.coded, due = self.ledger.finals(self.field).states >= State.DISPUTED, scope.narrow(self.field).within
        self.coded_in_full = FINAL in self.sources and bool(self.coded[due].all())
        self._differences: dict[str, Results] = {}

    def list_names(self, source: str) -> list[str]:
        return self._chains.get(source, [source])

    def name(self, source: str) -> str:
        return join_words([name_mapper(self.ledger, title) for title in self.list_names(source)])

    def cite(self, source: str) -> str:
        """For a sentence, where a bare name such as rules would read as one of its words."""
        names = [name_mapper(self.ledger, title, quoted=True) for title in self.list_names(source)]
        return f"the mapper{'s' * bool(names[1:])} {join_words(names)}"

    def name_labels(self, *titles: str, corrected: bool = False) -> str:
        if titles == (FINAL,) or (corrected and self.coded_in_full):
            return self.words.final
        names = join_words([*map(self.name, titles)])
        return f"{names}, corrected with {self.words.final}" if corrected else f"{names}, uncorrected"

    def phrase(self, statistic: Statistic | None = None) -> str:
        """In a sentence. By default, the first."""
        return name_statistic(self.field, statistic or self.lead)

    @property
    def on(self) -> str:
        return (f" for “{self.field.title}”" if is_composite(self.field) else f" for {self.field.key}") * self.apart

    @cached_property
    def corrections(self) -> dict[str, Corrected]:
        only, brief = self.lead.key if self.brief.quick and not self.on_pairs else None, self.brief
        return {
            title: correct_systems(self.scope, names, only, every_pair=brief.all_pairs, contrast=brief.contrast)
            for title, names in self._chains.items()
            if self.scope.scorable
        }

    def count_corrected(self, title: str | None) -> int:
        """The systems that have a corrected figure."""
        systems = self.corrections[title].boards[self.lead.key].systems if title in self.corrections else []
        return sum(has_figure(three.corrected) for three in systems)

    @cached_property
    def scores(self) -> dict[str, Results]:
        brief = self.brief
        score = partial(score_systems, self.scope, check=[], contrast=brief.contrast, every_pair=brief.all_pairs)
        by = None if brief.quick else find_breakdown(self.ledger)
        return {
            source: score(self.list_names(source), by=by, by_label=not brief.quick)
            for source in self.sources * self.scope.scorable
        }

    @cached_property
    def mapper(self) -> str | None:
        """The one to publish: the first that is corrected most fully, with the audited one ahead of the rest."""
        audited = find_audited_mapper(self.ledger)

        def rank(source: str) -> tuple[int, bool]:
            return -self.count_corrected(source), audited not in map(self.brief.mappers.get, self._chains[source])

        return min(self.scorers, key=rank, default=None)

    @cached_property
    def board(self) -> list[Entry]:
        """Each system by the best labels that it has, highest first among those with the same kind.

        Systems of pairs come in the order of their ranking.
        """
        entries: dict[Place, Entry] = {}
        if self.mapper and self.count_corrected(self.mapper):
            corrected = self.corrections[self.mapper]
            boards = rank_boards(corrected) if self.on_pairs else corrected.boards
            for index, three in enumerate(boards[self.lead.key].systems):
                if has_figure(three.corrected):
                    rows = {key: for_new_cases(board.systems[index].corrected) for key, board in boards.items()}
                    entries[three.corrected.place] = Entry(three.corrected.place, "corrected", rows, [*three.bounds])
        lacking = len(entries) < len(self.scope.group_systems())
        for source in filter(self.scores.__contains__, (FINAL, self.mapper)) if lacking else ():
            for place, figures in self.scores[str(source)].by_place().items():
                row = figures.find(self.lead.key)
                if not row or row.value is None or place.group or place in entries:
                    continue
                # A strength rests on other systems' pairs too.
                stands = figures[STRENGTH].basis in ("all", "sample") if self.on_pairs else represents(row)
                if source != FINAL or stands or not self.mapper:
                    rows = {each.key: figures[each.key] for each in self.statistics}
                    entries[place] = Entry(
                        place, "people" if source == FINAL else "mapper", rows, figures.find_bounds(row)
                    )
        by_value = self.ranks and not self.on_pairs
        return sorted(entries.values(), key=lambda entry: (KINDS.index(entry.kind), -entry.value * by_value))

    @property
    def kind(self) -> Kind | None:
        return self.board[0].kind if self.board else None

    @property
    def ranked(self) -> list[Entry]:
        """Those that can be compared with the first."""
        return [entry for entry in self.board if entry.kind == self.kind]

    @property
    def source(self) -> str:
        """Of the leaderboard, which must have a line."""
        return FINAL if self.kind == "people" else str(self.mapper)

    def name_kind(self, kind: Kind) -> str:
        return self.name_labels(FINAL if kind == "people" else str(self.mapper), corrected=kind == "corrected")

    @property
    def compared(self) -> list[str]:
        """The sources whose differences between systems are reported."""
        return [source for source in self.scores if source != FINAL or self.kind == "people"]

    @property
    def paired(self) -> list[Statistic]:
        """Those that have a table of pairs."""
        return self.headlines if self.on_pairs or not self.ranks else [self.lead]

    def compare(self, source: str) -> Results:
        """Differences between systems in the `paired` statistics: corrected ones where there are any."""
        if source not in self._differences:
            keys = [each.key for each in self.paired]
            if self.count_corrected(source):
                found: Results = self.corrections[source]
                rows = [row for key in keys for row in self.corrections[source].boards[key].pairs]
            else:
                names, every = self.list_names(source), self.brief.all_pairs
                found = score_systems(self.scope, names, check=[], differences=True, every_pair=every)
                rows = [row for row in found.rows if row.key.under == ("difference",) and row.key.name in keys]
            self._differences[source] = Results(list(filter(has_figure, rows)), abridged=found.abridged)
        return self._differences[source]

    def list_contrasts(self, statistic: Statistic) -> list[Row]:
        """From the leaderboard's labels, for new cases: each system's, and then the pooled ones."""
        if not self.brief.contrast:
            return []
        found = self.corrections[self.source] if self.kind == "corrected" else self.scores[self.source]
        return [for_new_cases(row) for row in found.rows if row.key == Key(statistic.key, under=(CONTRAST,))]

    @cached_property
    def tags(self) -> list[str]:
        """Of a rubric. A figure for a rarer one would all but give an item's grades."""
        if not (self.ledger.codebook.rubric and isinstance(self.field, RubricScore)):
            return []
        items, within = self.ledger.responses.item.codes, self.scope.within
        scored = {tag: self.ledger.responses.rows_with(self.field.by_tag(tag)) for tag in self.ledger.criteria.tags}
        return [tag for tag, rows in scored.items() if len(np.unique(items[rows[within[rows]]])) >= FEWEST_TAGGED]

    @cached_property
    def by_tag(self) -> Results:
        """The score on each tag's criteria, from the leaderboard's labels. A row's `group` is its tag."""
        found = Results()
        if self.tags and self.kind in ("people", "mapper"):
            rows = score_systems(self.scope, [self.source], by=TAG, check=[]).rows
            found.rows = [r for r in rows if r.group in self.tags and r.key == Key(self.lead.key) and has_figure(r)]
        for tag in self.tags * (self.kind == "corrected"):
            own = self.scope.about(self.scope.find_rubric().by_tag(tag))
            board = correct_systems(own, [self.source], every_pair=False).boards[self.lead.key]
            found.add(Results([three.corrected for three in board.systems if three.corrected.total]), group=tag, by=TAG)
        return found

    @cached_property
    def rated(self) -> list[Field]:
        """What raters are compared on, for this score."""
        codebook = self.ledger.codebook
        if is_composite(self.field) and (criteria := pool_criteria(codebook)):
            return [criteria, self.field] if isinstance(self.field, RubricScore) else [codebook.primary, criteria]
        return [codebook.field(grouping.field) if (grouping := codebook.grouping(self.field.key)) else self.field]

    @property
    def coded_fields(self) -> list[Field]:
        """Those whose labels make this one's."""
        if not is_composite(self.field):
            return self.rated
        return [*[self.ledger.codebook.primary] * isinstance(self.field, Untrapped), *self.ledger.criteria.used]

    def audit(self, source: str) -> list[Audit]:
        """Of the source's labels, on each of `rated`."""
        names, audits = self.list_names(source), self.brief.audits
        wanted = [(title, field.key) for title, field in zip((names[0], names[-1]), self.rated, strict=False)]
        for title, key in wanted:
            if (title, key) not in audits:
                audits[title, key] = audit_mapper(self.scope, title, field=key)
        return [audits[each] for each in wanted]

    def list_checks(self) -> list[Audit]:
        """Those to show beside the leaderboard's scores: none, unless they rest on a mapper."""
        audits = [] if self.source == FINAL or self.coded_in_full else self.audit(self.source)
        return [audit for audit in audits if not isinstance(audit.sample.field, RubricScore)]

    def list_scores(self) -> list[Results]:
        """The uncorrected ones."""
        differences = [found for source, found in self._differences.items() if not self.count_corrected(source)]
        tags = [self.by_tag] * (self.kind != "corrected")
        return [] if self.is_measure else [*self.scores.values(), *differences, *tags]

    def list_corrected(self) -> list[Results]:
        found: list[Results] = [own for title, own in self.corrections.items() if self.count_corrected(title)]
        return found + [self.by_tag] * (self.kind == "corrected")
