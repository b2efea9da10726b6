"""The analyses behind a report, each run once, and the choice of the figures to publish."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from annotation.labels import Ledger, State
from annotation.models import Rater
from annotation.names import FINAL, pick_mapper, split_version
from annotation.text import join_words
from scoring.analyses.agreement import compare_raters
from scoring.analyses.audit import Audit, audit_mapper, summarise_fields
from scoring.analyses.corrected import correct_systems
from scoring.analyses.measures import chain_mappers, measure_systems
from scoring.analyses.mix import Mix, measure_mix
from scoring.analyses.scope import Scope, find_audited_mapper, find_breakdown, find_mappers
from scoring.analyses.scores import score_systems
from scoring.figures.corrected import PROVISIONAL, Corrected
from scoring.figures.definitions import list_statistics
from scoring.figures.rows import POOLED, Figures, Place, Results, Row

Kind = Literal["corrected", "people", "mapper"]
KINDS: tuple[Kind, ...] = ("corrected", "people", "mapper")
"""In order of preference."""


@dataclass(frozen=True)
class Entry:
    """One system's line of the leaderboard. Its rows, by statistic, have their intervals for new cases."""

    place: Place
    kind: Kind
    rows: dict[str, Row]
    bounds: list[Row]
    """Of accuracy, while disputes are open."""

    @property
    def rank(self) -> tuple[int, float]:
        values = [row.value or 0 for row in self.bounds or [self.rows["accuracy"]]]
        return KINDS.index(self.kind), -round(sum(values) / len(values), 12)


def for_new_cases(row: Row) -> Row:
    if row.target != "these_items":
        return row
    return row.amend(low=row.new_cases_low, high=row.new_cases_high, target="new_cases")


def has_figure(row: Row) -> bool:
    """A value, or bounds on it."""
    return row.value is not None or row.low is not None


def is_adjusted(row: Row) -> bool:
    """For several pairs."""
    return (row.level or 0) > 0.951


def represents(row: Row) -> bool:
    """Whether a figure from people's labels stands for all responses."""
    return row.value is not None and row.basis in ("all", "sample")


def choose_mappers(ledger: Ledger, names: list[str] | None) -> list[Rater]:
    """By default the audited one, else one that labels the scored field; and a judge of the criteria, if it is none."""
    if names:
        return list(dict.fromkeys(pick_mapper(ledger.raters, name) for name in names))
    newest = (pick_mapper(ledger.raters, mapper.name) for mapper in ledger.mappers)
    candidates = list(dict.fromkeys(filter(None, [find_audited_mapper(ledger), *newest])))
    chosen = find_mappers(ledger, candidates, [ledger.codebook.primary])[:1]
    judges = find_mappers(ledger, candidates, ledger.codebook.criteria)
    chosen += [] if set(chosen) & set(judges) else judges[:1]
    return [pick_mapper(ledger.raters, title) for title in chosen] or candidates[:1]


def name_mapper(ledger: Ledger, title: str, *, quoted: bool = False) -> str:
    """As a paper would: with its version in words, and only where there are several."""
    name, version = split_version(title)
    several = sum(mapper.name == name for mapper in ledger.mappers) > 1
    return (f"“{name}”" if quoted else name) + f" (version {version})" * bool(version and several)


class Analyses:
    """Mappers go by their titles, and people by FINAL."""

    def __init__(self, scope: Scope, mappers: list[Rater], *, all_pairs: bool = False, only: str | None = None) -> None:
        """With `only`, corrections are of that one statistic, which is quicker."""
        self.scope, self.ledger, self.all_pairs, self.only = scope, scope.ledger, all_pairs, only
        self.noun, self.statistics = self.ledger.codebook.subject, list_statistics(self.ledger.codebook)
        self.mappers = {self.ledger.title(mapper): mapper for mapper in mappers}
        self.has_gold = bool(scope.gold.given[scope.within].any())
        self.scorers = [
            title
            for title, mapper in self.mappers.items()
            if (self.ledger.labels(mapper, scope.field)[scope.answered] >= 0).any()
        ]
        self.sources = [FINAL] * scope.has_final_labels() + self.scorers
        self.coded = self.ledger.finals(scope.field).states >= State.DISPUTED
        self.coded_in_full = FINAL in self.sources and bool(self.coded[scope.within].all())
        self._differences: dict[str, Results] = {}

    def name(self, title: str) -> str:
        return name_mapper(self.ledger, title)

    def cite(self, title: str) -> str:
        """For a sentence, where a bare name such as rules would read as one of its words."""
        return f"the mapper {name_mapper(self.ledger, title, quoted=True)}"

    def name_labels(self, *titles: str, corrected: bool = False) -> str:
        if titles == (FINAL,) or (corrected and self.coded_in_full):
            return "people’s final labels"
        names = join_words([*map(self.name, titles)])
        return f"{names}, corrected with people’s final labels" if corrected else f"{names}, uncorrected"

    @cached_property
    def corrections(self) -> dict[str, Corrected]:
        scorers = self.scorers * self.has_gold
        return {title: correct_systems(self.scope, [title], self.only, every_pair=self.all_pairs) for title in scorers}

    def count_corrected(self, title: str) -> int:
        """The systems that have a corrected figure."""
        systems = self.corrections[title].boards["accuracy"].systems if title in self.corrections else []
        return sum(has_figure(three.corrected) for three in systems)

    @cached_property
    def scores(self) -> dict[str, Results]:
        by, sources = find_breakdown(self.ledger), self.sources * self.has_gold
        return {source: score_systems(self.scope, [source], by=by, by_label=True, check=[]) for source in sources}

    @cached_property
    def mapper(self) -> str | None:
        """The one to publish: the first that is corrected most fully, with the audited one ahead of the rest."""
        audited = find_audited_mapper(self.ledger)
        return min(self.scorers, key=lambda t: (-self.count_corrected(t), self.mappers[t] != audited), default=None)

    @property
    def titles(self) -> list[str]:
        """Of the mappers, with that one first."""
        return sorted(self.mappers, key=lambda title: title != self.mapper)

    @cached_property
    def board(self) -> list[Entry]:
        """Each system by the best labels that it has, highest first among those with the same kind."""
        entries: dict[Place, Entry] = {}
        if self.mapper and self.count_corrected(self.mapper):
            boards = self.corrections[self.mapper].boards
            for index, three in enumerate(boards["accuracy"].systems):
                if has_figure(three.corrected):
                    rows = {key: for_new_cases(board.systems[index].corrected) for key, board in boards.items()}
                    entries[three.corrected.place] = Entry(three.corrected.place, "corrected", rows, [*three.bounds])
        for source in filter(self.scores.__contains__, (FINAL, self.mapper)):
            for place, figures in self.scores[str(source)].by_place().items():
                row = figures.find("accuracy")
                if not row or row.value is None or place.group or place in entries:
                    continue
                if source != FINAL or represents(row) or not self.mapper:
                    rows = {each.key: figures[each.key] for each in self.statistics}
                    entries[place] = Entry(
                        place, "people" if source == FINAL else "mapper", rows, figures.find_bounds(row)
                    )
        return sorted(entries.values(), key=lambda entry: entry.rank)

    @property
    def ranked(self) -> list[Entry]:
        """Those that can be compared with the first."""
        return [entry for entry in self.board if entry.kind == self.board[0].kind]

    @property
    def source(self) -> str:
        """Of the leaderboard, which must have a line."""
        return FINAL if self.board[0].kind == "people" else str(self.mapper)

    def name_kind(self, kind: Kind) -> str:
        return self.name_labels(FINAL if kind == "people" else str(self.mapper), corrected=kind == "corrected")

    @property
    def compared(self) -> list[str]:
        """The sources whose differences between systems are reported."""
        return [source for source in self.scores if source != FINAL or (self.board and self.source == FINAL)]

    def compare(self, source: str) -> Results:
        """Differences in accuracy between systems: corrected ones where there are any."""
        if source not in self._differences:
            if self.count_corrected(source):
                found: Results = self.corrections[source]
                rows = self.corrections[source].boards["accuracy"].pairs
            else:
                found = score_systems(self.scope, [source], check=[], differences=True, every_pair=self.all_pairs)
                rows = [row for row in found.rows if (row.key.under, row.key.name) == (("difference",), "accuracy")]
            self._differences[source] = Results(list(filter(has_figure, rows)), abridged=found.abridged)
        return self._differences[source]

    @cached_property
    def measures(self) -> dict[tuple[str, ...], Results]:
        """By the sources of their labels. The first is the one to publish."""
        if not self.ledger.codebook.measures:
            return {}
        chains = chain_mappers(self.ledger, list(self.mappers.values()))
        chains = [names for names in chains if names[0] in self.scorers or not self.scorers]
        chains.sort(key=lambda names: names[0] != self.mapper)
        people = [[FINAL]] if FINAL in self.sources or not chains else []
        order = people + chains if self.coded_in_full else chains + people
        return {tuple(names): measure_systems(self.scope, names, find_breakdown(self.ledger)) for names in order}

    @cached_property
    def mix_by(self) -> str | None:
        """For prompts, the codebook's breakdown, else what the sample was stratified by."""
        if self.noun != "prompt":
            return "system" if len(self.scope.ledger.responses.system.names) > 1 else None
        strata = (name for round in self.ledger.rounds for draw in round.draws for name in draw.get("by", []))
        return find_breakdown(self.ledger) or next(strata, None)

    @cached_property
    def mixes(self) -> dict[str, Mix]:
        """Where there is nothing to score, the scored field's shares. The first is the one to publish."""
        sources = self.sources * (self.noun == "prompt" or not self.has_gold)
        found = {source: measure_mix(self.scope, [source], by=self.mix_by) for source in sources}

        def rank(source: str) -> tuple[int, bool]:
            mix = found[source]
            other = source not in (FINAL, self.mapper)
            if source == FINAL:
                return 1 if represents(mix.find(mix.labels[0], None)) else 3, other
            return 0 if mix.corrected and mix.find(mix.labels[0], None).value is not None else 2, other

        return {source: found[source] for source in sorted(found, key=rank)}

    @cached_property
    def agreement(self) -> Results:
        return compare_raters(self.scope) if len(self.ledger.coders) > 1 else Results()

    @cached_property
    def between_coders(self) -> dict[str, Figures]:
        """By field, where two coders labelled the same response."""
        fields = {key: places[POOLED] for key, places in self.agreement.by_field().items()}
        return {key: figures for key, figures in fields.items() if figures["agreement"].n}

    @cached_property
    def audits(self) -> dict[str, Audit]:
        return {title: audit_mapper(self.scope, title) for title in self.mappers}

    def check(self, title: str) -> dict[Place, Figures]:
        """The mapper against final labels, where they can be compared: design-weighted if the sample calls for it."""
        audit = self.audits[title]
        places = {place: own.under(*audit.sample.lead.prefix) for place, own in audit.results.by_place().items()}
        return {place: own for place, own in places.items() if (raw := own.find("agreement")) and raw.n}

    @cached_property
    def checked_fields(self) -> dict[str, dict[str, Figures]]:
        """The same by field, for each mapper that was checked on several, or on another than the scored one."""
        found = {}
        for title in self.mappers if len(self.ledger.codebook.fields) > 1 else ():
            every = summarise_fields(self.scope, title).items()
            fields = {key: own for key, own in every if (raw := own.find("agreement")) and raw.n}
            found[title] = fields if set(fields) - {self.scope.field.key} else {}
        return {title: fields for title, fields in found.items() if fields}

    def list_rows(self) -> list[tuple[str, Row]]:
        """Every row that is fit to publish, with the name of its analysis."""
        differences = [found for source, found in self._differences.items() if not self.count_corrected(source)]
        analyses: dict[str, list[Results]] = {
            "corrected": [found for title, found in self.corrections.items() if self.count_corrected(title)],
            "score": [*self.scores.values(), *differences, *self.measures.values()],
            "mix": [*self.mixes.values()],
            "agreement": [self.agreement],
            "audit": [audit.results for audit in self.audits.values()],
        }
        for title, fields in self.checked_fields.items():
            for key, figures in fields.items():
                if key != self.audits[title].sample.field.key:
                    own = Results([row.amend(field=key, source=title) for row in figures.rows.values()])
                    analyses["audit"].append(self.scope.mark(own.mark(seed=self.scope.design.seed)))
        rows = ((name, row) for name, each in analyses.items() for found in each for row in found.rows)
        # The alternative annotator test numbers coders over the whole study, and the report within its scope.
        return [
            (name, row)
            for name, row in rows
            if row.key.suffix != PROVISIONAL and not (row.key.name.startswith("alt_test") and row.key.about)
        ]
