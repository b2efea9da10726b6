"""The analyses behind a report, each run once: of each scored field, and of the study as a whole."""

from collections.abc import Sequence
from functools import cached_property

from annotation.codebook import ChoiceField, Field, RubricScore
from annotation.codebook.rubric import is_composite
from annotation.labels import Ledger
from annotation.models import Rater
from annotation.names import FINAL, pick_mapper
from scoring.analyses.agreement import compare_raters
from scoring.analyses.audit import Audit, audit_mapper, summarise_fields
from scoring.analyses.measures import chain_mappers, measure_systems
from scoring.analyses.mix import Mix, measure_mix
from scoring.analyses.scope import Scope, find_breakdown
from scoring.analyses.sources import find_audited_mapper, find_mappers
from scoring.figures.corrected import PROVISIONAL
from scoring.figures.definitions import list_scored
from scoring.figures.rows import POOLED, Figures, Results, Row
from scoring.report.counts import Settled, count_settled, list_coded
from scoring.report.scored import Brief, Scored, count_compared, represents


def choose_mappers(ledger: Ledger, names: list[str] | None) -> list[Rater]:
    """By default the audited one, else one that labels the scored field; and one for whatever else those leave out."""
    if names:
        return list(dict.fromkeys(pick_mapper(ledger.raters, name) for name in names))
    newest = (pick_mapper(ledger.raters, mapper.name) for mapper in ledger.mappers)
    candidates = list(dict.fromkeys(filter(None, [find_audited_mapper(ledger), *newest])))
    codebook, chosen = ledger.codebook, list[str]()
    jobs: list[Sequence[Field]] = [[codebook.primary], codebook.criteria]
    for job in jobs + [[field] for field in list_scored(codebook) if not is_composite(field)]:
        able = find_mappers(ledger, candidates, job)
        chosen += [] if set(chosen) & set(able) else able[:1]
    return [pick_mapper(ledger.raters, title) for title in chosen] or candidates[:1]


class Analyses(Scored):
    """Those of the primary field, with what is about the other fields or all of them."""

    def __init__(self, scope: Scope, brief: Brief) -> None:
        super().__init__(scope, brief)
        self.mappers, codebook = brief.mappers, self.ledger.codebook
        others = (Scored(own, brief) for own in scope.list_scored() if own.field.key != self.field.key)
        self.fields: list[Scored] = [self, *(x for x in others if not x.is_measure or x.count_corrected(x.mapper))]
        """A measure over criteria is among them once it is corrected."""
        for each in self.fields:
            each.apart = len(self.fields) > 1
        self.several = len(codebook.measurable) - len(codebook.groupings) > 1
        """There is more than one thing to code, so a sentence must say which it means."""

    @property
    def scored(self) -> list[Scored]:
        return [each for each in self.fields if each.board]

    @property
    def takes_gold(self) -> bool:
        """It has some, or has no other scores and so may be waiting for it."""
        return self.scope.against_gold and (self.scope.scorable or not self.scored)

    @property
    def titles(self) -> list[str]:
        """Of the mappers, with the one to publish first."""
        return sorted(self.mappers, key=lambda title: title != self.mapper)

    @property
    def others(self) -> list[str]:
        """The names of the study's mappers that are not reported."""
        return sorted({each.name for each in self.ledger.mappers} - {each.name for each in self.mappers.values()})

    @cached_property
    def behind(self) -> dict[str, Field]:
        """The fields whose reliability the results rest on."""
        return {field.key: field for each in self.fields for field in each.rated}

    @cached_property
    def settled(self) -> list[tuple[Field, Settled]]:
        """What people settled of each of those. A rubric's score only follows from its grades."""
        fields = [field for field in self.behind.values() if not isinstance(field, RubricScore)]
        return [(field, count_settled(self.scope, list_coded(self.ledger, field))) for field in fields]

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
        unscored = self.noun == "prompt" or not self.scope.scorable
        sources = self.sources * (unscored and isinstance(self.field, ChoiceField))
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
        return {key: figures for key, figures in fields.items() if count_compared(figures)}

    def keep_labelled(self, fields: dict[str, Figures]) -> dict[str, Figures]:
        """Those that are coded with labels, which one table can compare."""
        find = self.ledger.codebook.find_field
        return {key: own for key, own in fields.items() if find(key) and own.find("agreement") and own["agreement"].n}

    @cached_property
    def audits(self) -> dict[str, list[Audit]]:
        """Each mapper's, on what it gives the results. Failing that, on whichever field it labels."""
        found: dict[str, dict[str, Audit]] = {title: {} for title in self.mappers}
        for audit in (audit for each in self.fields for source in each.scorers for audit in each.audit(source)):
            found[audit.sample.title][audit.sample.field.key] = audit
        return {title: list(own.values()) or [audit_mapper(self.scope, title)] for title, own in found.items()}

    @property
    def every_audit(self) -> list[Audit]:
        return [audit for own in self.audits.values() for audit in own]

    def read_tags(self, audit: Audit) -> Results:
        tags = {tag for each in self.fields for tag in each.tags}
        return Results([row for row in audit.by_tag.rows if row.group in tags] if tags else [])

    def is_told(self, audit: Audit) -> bool:
        """In full. An audit of some other field says little of the rest."""
        return audit.sample.by_grade or (audit.sample.title, audit.sample.field.key) in self.brief.audits

    @cached_property
    def checked_fields(self) -> dict[str, dict[str, Figures]]:
        """Each mapper against final labels by field, if it was checked on any that the results do not rest on."""
        found, codebook = {}, self.ledger.codebook
        if all(field.key in self.behind for field in (codebook.non_criteria if codebook.rubric else codebook.fields)):
            return {}
        for title in self.mappers:
            fields = self.keep_labelled(summarise_fields(self.scope, title))
            found[title] = fields if set(fields) - set(self.behind) else {}
        return {title: fields for title, fields in found.items() if fields}

    def list_rows(self) -> list[tuple[str, Row]]:
        """Every row that is fit to publish, with the name of its analysis."""
        analyses: dict[str, list[Results]] = {
            "corrected": [found for each in self.fields for found in each.list_corrected()],
            "score": [*(found for each in self.fields for found in each.list_scores()), *self.measures.values()],
            "mix": [*self.mixes.values()],
            "agreement": [self.agreement],
            "audit": [found for audit in self.every_audit for found in (audit.results, self.read_tags(audit))],
        }
        for title, fields in self.checked_fields.items():
            for key, figures in fields.items():
                if all(key != audit.sample.field.key for audit in self.audits[title]):
                    own = Results([row.amend(field=key, source=title) for row in figures.rows.values()])
                    analyses["audit"].append(self.scope.mark(own.mark(seed=self.scope.design.seed)))
        rows = ((name, row) for name, each in analyses.items() for found in each for row in found.rows)
        # The alternative annotator test numbers coders over the whole study, and the report within its scope.
        return [
            (name, row)
            for name, row in rows
            if row.key.suffix != PROVISIONAL and not (row.key.name.startswith("alt_test") and row.key.about)
        ]
