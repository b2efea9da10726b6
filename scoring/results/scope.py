"""Which responses of a study are measured, how they are grouped, and whose labels are read."""

from collections.abc import Sequence

import numpy as np

from annotation.codebook import Field
from annotation.errors import NotFound, Refusal, suggest
from annotation.labels import Ledger
from annotation.labels.columns import group_rows
from annotation.models import Rater
from annotation.raters import FINAL, pick_rater
from annotation.rounds.weights import read_sample
from annotation.text import count_of, join_words
from scoring.figures import Group, Results
from scoring.figures.rows import warn_few_cases
from scoring.figures.sampling import Sampling
from scoring.figures.wording import list_some
from scoring.stats.bootstrap import Design


class Scope:
    """A ledger, or one split of it, with the seed of its intervals."""

    def __init__(self, ledger: Ledger, *, split: str | None = None, seed: int = 0, verify: bool = False) -> None:
        self.ledger, self.split, self.verify = ledger, split, verify
        responses = ledger.responses
        self.within = np.ones(len(responses), bool) if split is None else responses.split.equals(split)
        if split is not None and not self.within.any():
            hint = suggest(split, responses.split_names) if any(responses.split.names) else "No item has a split."
            raise NotFound(f"No response is in the split {split!r}. {hint}")
        self.answered = self.within & ~responses.failed
        self.design = Design(cases=responses.case.codes, seed=seed)
        self._samplings: dict[str, tuple[Sampling, list[str]]] = {}

    def read_sampling(self, field: Field) -> tuple[Sampling, list[str]]:
        """The design weights, and notices of what they leave out."""
        if field.key not in self._samplings:
            found = read_sample(self.ledger, field)
            self._samplings[field.key] = Sampling(found.weights, found.drawn, found.targeted, found.thin), found.notices
        return self._samplings[field.key]

    def group_systems(self, by: str | None = None) -> list[Group]:
        """Each system under each condition, followed by its parts for each value of `by`."""
        responses = self.ledger.responses
        groups = {
            key: [Group(rows, key[0], key[1] or None)]
            for key, rows in group_rows(responses.system, responses.condition, within=self.within)
        }
        if by not in (None, "system", "condition"):
            column = responses.column(str(by))
            blank = _name_blank(column.names)
            for key, rows in group_rows(responses.system, responses.condition, column, within=self.within):
                groups[key[:2]].append(Group(rows, key[0], key[1] or None, key[2] or blank))
        return [group for parts in groups.values() for group in parts]

    def group_answers(self, by: str | None = None) -> list[Group]:
        """The responses that systems did give: pooled, then for each value of `by`."""
        groups = [Group(np.flatnonzero(self.answered))]
        if by is not None:
            column = self.ledger.responses.column(by)
            slot, blank = by if by in ("system", "condition") else "group", _name_blank(column.names)
            parts = group_rows(column, within=self.answered)
            groups += [Group(rows, **{slot: name or blank}) for (name,), rows in parts]
        return groups

    def finish(self, results: Results, heading: str, fields: Sequence[Field]) -> Results:
        """Records what the figures were made from, and adds the warnings that hold for them all."""
        ledger, design = self.ledger, self.design
        split = "" if self.split is None else f", split {self.split}"
        finished = Results(
            heading=f"{heading}\nStudy {ledger.study.name}{split}, codebook version {ledger.version.number}.\n"
            f"95% intervals for new cases, from {design.resamples:,} resamples of cases with seed {design.seed}."
        )
        finished.add(results, split=self.split, codebook_version=ledger.version.number)
        finished.warnings += warn_few_cases(results.rows)
        for field in fields:
            if aside := ledger.count_set_aside(field):
                finished.warnings.append(
                    f"A codebook change set aside {count_of(aside.people + aside.mappers, 'rating')} of {field.key}, "
                    f"made with other label codes: {aside}. "
                    "Use --codebook-version to read the study under another version."
                )
            finished.warnings += describe_kept(ledger, field)
        return finished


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


def pick_sources(ledger: Ledger, names: Sequence[str]) -> dict[str, Rater | None]:
    """Each rater under its full title, with None for final labels."""
    sources: dict[str, Rater | None] = {}
    for name in names:
        rater = None if name == FINAL else pick_rater(ledger.raters, name)
        title = ledger.title(rater) if rater else FINAL
        if title in sources:
            raise Refusal(f"{title!r} is named twice. Name each rater once.")
        sources[title] = rater
    return sources


def name_raters(ledger: Ledger) -> str:
    names = [f"{ledger.title(rater)} ({rater.kind})" for rater in (*ledger.coders, *ledger.mappers)]
    return f"The study's raters: {list_some(names, 40)}." if names else "The study has no raters yet."
