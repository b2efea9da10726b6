"""Which responses of a study are measured, on which field, and how they are grouped."""

import re
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any, cast
from urllib.parse import urlencode

import numpy as np
from django.urls import reverse_lazy

from annotation.codebook import ChoiceField, Field, MultipleField, RubricScore
from annotation.codebook.rubric import is_composite
from annotation.errors import NotFound, Refusal, suggest
from annotation.labels import MISSING, Ledger
from annotation.labels.columns import Column, Positions, group_rows
from annotation.messages import Action, Message, Option
from annotation.models import Study
from annotation.names import FINAL
from annotation.rounds.checks import Checks, read_checks
from annotation.rounds.weights import Sample, read_sample
from annotation.text import count_of, join_words
from scoring.analyses.sources import (
    Sources,
    list_mappers,
)
from scoring.figures.definitions import Scoring, describe_rubric, list_scored, list_scorings, make_key, pick_metric
from scoring.figures.evidence import BY_WAY_OF
from scoring.figures.pairs import Entrants, PairScoring
from scoring.figures.rows import Group, Place, Results, warn_few_cases
from scoring.figures.weighting import Labelling, Sampling
from scoring.stats.arrays import Bools, Ints, widen
from scoring.stats.bootstrap import Design, SecondLooks
from scoring.stats.pairs import Matchups
from scoring.stats.scores import AnswerKey
from scoring.stats.statistic import Statistic

TAG = "tag"
"""Where items have rubrics, this stands where an attribute would, for the tags of criteria and examples."""


class Scope:
    """Some of a ledger's responses, the field that they are scored on, and the seed of their intervals."""

    def __init__(
        self,
        ledger: Ledger,
        *,
        split: str | None = None,
        where: Mapping[str, str] | Sequence[tuple[str, str]] | None = None,
        field: str | None = None,
        seed: int = 0,
        verify: bool = False,
    ) -> None:
        self.ledger, self.split, self.where, self.verify = ledger, split, dict(where or {}), verify
        if len(self.where) < len(where or ()):
            raise Refusal("One attribute is limited twice, and no response has two values of it. Give it once.")
        responses = ledger.responses
        self._selected = np.ones(len(responses), bool) if split is None else responses.split.equals(split)
        if split is not None and not self._selected.any():
            hint = suggest(split, responses.split_names) if any(responses.split.names) else "No item has a split."
            raise NotFound(f"No response is in the split {split!r}. {hint}")
        self.field, self.chosen = ledger.codebook.primary, field is not None
        """By default the primary one."""
        if field is not None:
            scored = {each.key: each for each in list_scored(ledger.codebook)}
            if field not in scored:
                raise NotFound(f"No field {field[:80]!r} has scores. {suggest(field, scored)}")
            self.field = scored[field]
        for name, value in self.where.items():
            self._select(name, value)
        self.within = self._selected
        self.answered = self.within & ~responses.failed
        self.design = Design(cases=responses.case.codes, seed=seed)
        self._samples: dict[str, Sample] = {}
        self._checks: dict[tuple[str, str], Checks] = {}

    def _select(self, name: str, value: str) -> None:
        if self.is_tag(name):
            if value not in self.ledger.criteria.tags:
                raise NotFound(f"No criterion has the tag {value[:80]!r}. {suggest(value, self.ledger.criteria.tags)}")
            self.field, self.chosen = self.find_rubric().by_tag(value), True
            return
        self._selected = self._selected & self.ledger.responses.find_equal(name, value)
        if not self._selected.any():
            raise NotFound(f"No response is in {self.selection}. Leave out one of these limits.")

    def is_tag(self, name: str | None) -> bool:
        return name == TAG and bool(self.ledger.codebook.rubric)

    @cached_property
    def tags(self) -> dict[str, Positions]:
        """Those that a breakdown by tag goes through, with their entries: all, unless a page withholds some."""
        return self.ledger.criteria.tags

    def find_rubric(self) -> RubricScore:
        return self.field if isinstance(self.field, RubricScore) else self.ledger.codebook.rubric_scores[0]

    def about(self, field: Field) -> "Scope":
        """The same responses, scored on another field."""
        other = copy(self)
        vars(other).pop("scorings", None)
        other.field = field
        return other

    def list_scored(self) -> list["Scope"]:
        """For the field that was chosen; or else for each that has something to score."""
        others = [] if self.chosen else map(self.about, list_scored(self.ledger.codebook))
        return [each for each in others if each.scorable] or [self]

    @cached_property
    def gold(self) -> AnswerKey:
        found = self.ledger.responses.read_gold(primary := self.ledger.codebook.primary)
        if isinstance(primary, ChoiceField):
            return make_key(primary, found.sets, found.codes)
        return AnswerKey.of(found.sets, found.codes)

    @cached_property
    def scorings(self) -> list[Scoring]:
        """Of the field: against gold, without it, or one of each."""
        ledger, field, extremes = self.ledger, self.field, []
        details: dict[str, Any] = {}
        scored = ledger.responses.applies(field)
        if sides := ledger.responses.sides:
            key = Matchups.of(sides.systems, len(sides.names), sides.failed, scored)
            return [PairScoring.of(field, key, sides.names)]
        if is_composite(field) and field.key in (measure.key for measure in ledger.codebook.measures):
            scored &= ~ledger.responses.failed  # a measure over criteria is of the answers that there are to grade
        if isinstance(field, RubricScore):
            # Only the criteria in dispute can still move a disputed score.
            disputed, grades = ledger.finals(field).disputed[ledger.criteria.rows], ledger.criteria.rows * 0 + MISSING
            if disputed.any():
                grades[disputed] = ledger.sparse_mixture([FINAL], ledger.codebook.criteria).values[disputed]
            extremes = ledger.criteria.find_ends(field, grades)
            details = describe_rubric(ledger.criteria.rows, ledger.criteria.weigh(field))
        return list_scorings(ledger.codebook, field, self.gold, scored, extremes, **details)

    @property
    def statistics(self) -> list[Statistic]:
        """The first ranks the systems."""
        return [each for scoring in self.scorings for each in scoring.statistics]

    @property
    def against_gold(self) -> bool:
        return self.scorings[0].against_gold

    @property
    def scorable(self) -> bool:
        return bool(self.scorings[0].key.given[self.within].any())

    @property
    def title(self) -> str:
        """For a heading. It names the field, unless that is the only one or is scored against gold."""
        plain = self.field is self.ledger.codebook.primary and (
            self.against_gold or not list_scored(self.ledger.codebook)[1:]
        )
        return "Scores" if plain else f"Scores of {self.field.key}"

    def find_scoring(self, metric: str | None = None) -> Scoring:
        """With only that statistic; by default, the first."""
        return pick_metric(self.scorings, metric or self.statistics[0].key)

    def narrow(self, field: Field) -> "Scope":
        """To the responses that the field is coded for, as a criterion is for one scenario's."""
        narrowed, applies = copy(self), self.ledger.responses.applies(field)
        narrowed.within, narrowed.answered = self.within & applies, self.answered & applies
        return narrowed

    def read_sample(self, field: Field) -> Sample:
        if field.key not in self._samples:
            whole = field.by_tag("") if isinstance(field, RubricScore) else field
            self._samples[field.key] = read_sample(self.ledger, whole, within=self._selected)
        return self._samples[field.key]

    def read_sampling(self, field: Field) -> Sampling:
        found, draw = self.read_sample(field), Action(("sample",), "the Rounds page", self.link("rounds"))
        return Sampling(found.weights, found.drawn, found.targeted, found.thin, found.pending, Message(BY_WAY_OF, draw))

    def read_checks(self, field: Field) -> Checks:
        if (key := (field.key, getattr(field, "tag", ""))) not in self._checks:
            self._checks[key] = read_checks(self.ledger, field)
        return self._checks[key]

    def read_looks(self, field: Field) -> SecondLooks | None:
        """None unless a confirm round left a second look at some final label to chance."""
        if not self.ledger.demand.confirming.any() or ((checks := self.read_checks(field)).first < 0).all():
            return None
        return SecondLooks(widen(checks.first), checks.chance, checks.marked)

    def read_final_design(self, field: Field) -> Design:
        """For a figure from final labels."""
        return replace(self.design, looks=self.read_looks(field))

    def read_labels(self, sources: Sources, field: Field) -> tuple[Labelling, Ints]:
        """Each response's label from the first source that has one, and which source that was."""
        ledger, titles = self.ledger, list(sources)
        labels, origins = ledger.mixture(titles, field)
        disputed, design = None, self.design
        if FINAL in sources:  # a decision would be scored wherever no earlier source has a label
            heard = (origins < 0) | (origins >= titles.index(FINAL))
            disputed, looks = ledger.finals(field).disputed & heard, self.read_looks(field)
            design = replace(design, looks=looks and looks.keep(disputed | (origins == titles.index(FINAL))))
        sampling = None if list_mappers(sources) else self.read_sampling(field)
        return Labelling(widen(labels), ledger.responses.failed, design, disputed, sampling), origins

    def has_final_labels(self) -> bool:
        """Whether people have settled any answer. A failed generation's "no answer" is not their doing."""
        return bool((self.ledger.finals(self.field).labels[self.answered] >= 0).any())

    def require_responses(self) -> None:
        if not len(self.ledger.responses) and self.ledger.codebook.on_pairs:
            add = self.suggest_step("import", "the Import page", "import", "FILE")
            made = Option(", or make them from responses with `adjudica pair`", "")
            raise Refusal("There are no pairs to score. Add them ", BY_WAY_OF, add, made, ".")
        if not len(self.ledger.responses):
            add = self.suggest_step("import", "the Import page", "import", "FILE")
            raise Refusal("There are no responses to score. Add them ", BY_WAY_OF, add, ".")

    def group_systems(self, by: str | None = None) -> list[Group]:
        """Each system under each condition, followed by its parts for each value of `by`. A pair is in two."""
        blocks = self.group_blocks(by)
        if not self.ledger.codebook.on_pairs or not isinstance(scoring := self.scorings[0], PairScoring):
            return blocks
        entered = (Entrants(scoring, block.keep(scoring.key.given)) for block in blocks)
        return [Group(rows, own.place(system)) for own in entered for system, rows in own.rows.items()]

    def group_blocks(self, by: str | None = None) -> list[Group]:
        """The same, but that all the pairs under a condition are one group, with no system."""
        responses = self.ledger.responses
        groups = {
            key: [Group(rows, Place(key[0] or None, key[1] or None))]
            for key, rows in group_rows(*responses.blocks, within=self.within)
        }
        if by not in (None, "system", "condition"):
            column = responses.column(str(by))
            blank = _name_blank(column.names)
            for key, rows in group_rows(*responses.blocks, column, within=self.within):
                groups[key[:2]].append(Group(rows, Place(key[0] or None, key[1] or None, key[2] or blank)))
        return [group for parts in groups.values() for group in parts]

    def group_answers(self, by: str | None = None, within: Bools | None = None) -> list[Group]:
        """Pooled, then for each value of `by`. By default, the responses that systems did give.

        A pair is in the groups of both its systems.
        """
        within = self.answered if within is None else within
        groups = [Group(np.flatnonzero(within))]
        if by == "system" and (sides := self.ledger.responses.sides):
            either = group_rows(Column(sides.systems.ravel(), sides.names), within=within.repeat(2))
            groups += [Group(places // 2, Place(name)) for (name,), places in either]
        elif by is not None:
            column = self.ledger.responses.column(by)
            slot, blank = by if by in ("system", "condition") else "group", _name_blank(column.names)
            groups += [
                Group(rows, Place(**{slot: name or blank})) for (name,), rows in group_rows(column, within=within)
            ]
        return groups

    def link(self, route: str, *arguments: str) -> str:
        """To a page of the study. It is lazy, so a command that shows no link loads no view."""
        return cast(str, reverse_lazy(route, args=[self.ledger.study.name, *arguments]))

    def suggest_step(self, route: str, label: str, command: str, *words: str, **form: str | int | list[str]) -> Action:
        """A command about this study, and the page whose form, filled in, does the same. Figures keep to the split."""
        if self.split is not None and command in ("score", "agreement", "audit", "mix"):
            words, form = (*words, "--split", self.split), form | {"split": self.split}
        return Action((command, self.ledger.study.name, *words), label, self.link(route), urlencode(form, doseq=True))

    @property
    def limited(self) -> bool:
        return self.split is not None or bool(self.where)

    @property
    def selection(self) -> str:
        """Which of the study's responses these are."""
        limits = [f"split {self.split}"] * (self.split is not None) + [f"{k} = {v}" for k, v in self.where.items()]
        if limits:
            return ", ".join(limits)
        splits = len(self.ledger.responses.split_names)
        return f"all {splits:,} splits pooled" if splits > 1 else f"all {self.ledger.codebook.subject}s"

    @cached_property
    def coverage(self) -> str:
        """For a heading or caption: the selection, and the codebook's version unless it is the newest."""
        number = self.ledger.version.number
        return self.selection + f", codebook version {number}" * (number < self.ledger.study.versions.count())

    def describe(self, by: str | None = None) -> str:
        parts = [f"Study {self.ledger.study.name}", self.selection, *[f"by {by}"] * bool(by)]
        return f"{', '.join(parts)}, codebook version {self.ledger.version.number}."

    def mark(self, results: Results, by: str | None = None) -> Results:
        """Has every row say which responses it is for."""
        results.subject = self.ledger.codebook.subject
        return results.mark(split=self.split, scope=self.selection, by=by, codebook_version=self.ledger.version.number)

    def finish(self, results: Results, title: str, fields: Sequence[Field], by: str | None = None) -> Results:
        """Records what the figures were made from, and adds the warnings that hold for them all."""
        method = f"95% intervals for new cases. Those that resample cases use seed {self.design.seed}."
        results.heading = [title, self.describe(by), method]
        results.warnings = [
            *dict.fromkeys(results.warnings),
            *warn_few_cases(results.rows),
            *self.warn_of_versions(fields),
        ]
        return self.mark(results, by)

    def warn_of_versions(self, fields: Sequence[Field]) -> list[str]:
        warnings: list[str] = []
        remedy = Option(
            "Use --codebook-version to read the study under another version.",
            "The Codebook page can restore a version.",
        )
        for field in fields:
            if aside := self.ledger.count_set_aside(field):
                count = count_of(aside.people + aside.mappers, "rating")
                cause = f"A codebook change set aside {count} of {field.key}, made with other label codes: {aside}. "
                warnings.append(Message(cause, remedy))
            warnings += describe_kept(self.ledger, field)
        return warnings


def name_figure(scope: Scope, statistic: Statistic) -> str:
    """With its field, where the title does not say what is measured."""
    name = scope.field.key if scope.field.title.endswith("?") else scope.field.title  # a question fits no phrase
    if (codebook := scope.ledger.codebook).on_pairs:
        return statistic.title + f" ({name})" * (len(codebook.fields) > 1)
    if isinstance(scope.field, MultipleField):
        return f"Share with {statistic.title} ({name})"
    return f"{statistic.title} of {name}" if statistic.unit == "number" else statistic.title


def describe_kept(ledger: Ledger, field: Field) -> list[str]:
    kept, added = ledger.count_kept(field)
    if not kept:
        return []
    labels = join_words([f"“{code}”" for code in added])
    return [
        f"The codebook gained {labels} during the study, and earlier labels of {field.key} were kept ({kept}). "
        f"Those raters were not offered {'it' if len(added) == 1 else 'all of these'}."
    ]


def _name_blank(taken: Sequence[str]) -> str:
    name = "(none)"
    while name in taken:
        name = f"({name})"
    return name


def name_gold(field: Field, gold: str) -> str:
    """The names of the labels in a value of the column `gold`, where `C/D` accepts either. A code may hold a slash."""
    whole = (f"{re.escape(code)}(?![^/])" for code in sorted(field.domain, key=len, reverse=True))
    return " or ".join(map(field.title_of, re.findall("|".join([*whole, "[^/]+"]), gold)))


def has_gold(study: Study) -> bool:
    return study.items.exclude(gold=[]).exists()


def shows_scores(study: Study) -> bool:
    """A study of responses may be waiting for its gold. One of prompts needs none, and the label mix has its shares."""
    book = study.codebook
    return book.subject != "prompt" or any(field.averages for field in list_scored(book)) or has_gold(study)


def find_breakdown(ledger: Ledger) -> str | None:
    """The codebook's `report_by`, once a response has that attribute."""
    try:
        return name if (name := ledger.codebook.report_by) and any(ledger.responses.column(name).names) else None
    except NotFound:
        return None
