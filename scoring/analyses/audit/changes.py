"""The responses that a new mapper fixed and broke. Unlike an audit, this reads tuning rounds: it is how one tunes."""

import shlex
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from annotation.codebook import Codebook, CriterionField, Field, NumberField, RubricScore
from annotation.codebook.number import spell_number
from annotation.errors import Refusal, suggest
from annotation.labels import FAILED, Labels, Ledger
from annotation.labels.columns import Mask, Positions
from annotation.messages import Message, Option
from annotation.models import Rater, Response, Round
from annotation.names import FINAL, pick_mapper
from annotation.storage.bulk import in_batches
from annotation.text import count_of
from mapping.mappers.examples import find_examples
from mapping.mappers.versions import pin

TITLES = {"fixed": "Fixed", "broke": "Broke", "newly_failed": "Newly failed", "no_longer_failed": "No longer failed"}


@dataclass(frozen=True)
class Changes:
    """The arrays have an entry for each response; or for a rubric's score, for each criterion of each response."""

    ledger: Ledger
    field: Field
    titles: tuple[str, str]
    """Of the old mapper and the new."""
    round: Round | None
    parts: list[Field]
    """The field itself, or the criteria that it adds up."""
    fields: Positions
    rows: Positions
    finals: Labels
    old: Labels
    new: Labels
    within: Mask
    """Has a final label, is in the round if one was given, and is no example."""
    examples: Mask
    """The worked examples of either mapper that would be within. It was shown their labels, so they prove nothing."""

    @property
    def by_criterion(self) -> bool:
        return isinstance(self.field, RubricScore)

    @property
    def noun(self) -> str:
        return "grade" if self.by_criterion else self.ledger.codebook.subject

    def spread(self, entries: Mask) -> Mask:
        """The responses that have one of these entries."""
        return np.bincount(self.rows[entries], minlength=len(self.ledger.responses)) > 0

    @cached_property
    def right(self) -> tuple[Mask, Mask]:
        """Where the old mapper, and the new, do not differ from the final label."""
        return self._find_right(self.old), self._find_right(self.new)

    def _find_right(self, labels: Labels) -> Mask:
        right, field = np.asarray(labels == self.finals), self.parts[0]
        for entry in np.flatnonzero(field.averages & ~right & (labels >= 0) & (self.finals >= 0)):
            right[entry] = not field.differs(field.decode(labels[entry]), field.decode(self.finals[entry]))
        return right

    @property
    def compared(self) -> Mask:
        return self.within & (self.old >= 0) & (self.new >= 0)

    @property
    def entries(self) -> dict[str, Mask]:
        """A failure is no label, so it is listed apart: a prompt that fails more must not look better."""
        was, now = self.right
        return {
            "fixed": self.compared & ~was & now,
            "broke": self.compared & was & ~now,
            "newly_failed": self.within & (self.old >= 0) & (self.new == FAILED),
            "no_longer_failed": self.within & (self.old == FAILED) & (self.new >= 0),
        }

    @property
    def counts(self) -> dict[str, int]:
        still_wrong = self.compared & ~self.right[0] & ~self.right[1]
        masks = {"compared": self.compared, **self.entries, "still_wrong": still_wrong}
        return {name: int(mask.sum()) for name, mask in masks.items()}

    @property
    def place(self) -> str:
        return f" in the round {self.round.name}" if self.round else ""

    @property
    def headline(self) -> str:
        (old, new), counts = self.titles, self.counts
        finals = f"final {'values' if self.field.averages else 'labels'} of {self.field.key}"
        finals, verb = ("the final grades of criteria", "gave") if self.by_criterion else (finals, "labelled")
        return (
            f"Against {finals}, {new} fixed {counts['fixed']:,} and broke {counts['broke']:,} "
            f"of the {count_of(counts['compared'], self.noun)}{self.place} that it and {old} "
            f"{verb}. Both are wrong on {counts['still_wrong']:,}.{self._describe_errors()}"
        )

    def _describe_errors(self) -> str:
        """Few numbers equal a mean exactly, so the counts alone would say little."""
        if not isinstance(field := self.parts[0], NumberField):
            return ""
        within = f"is within {spell_number(field.tolerance)} of" if field.tolerance else "equals"
        words = f" A number counts as right if it {within} the final value."
        errors = np.abs([field.numbers(side) - field.numbers(self.finals) for side in (self.old, self.new)])
        if not (both := self.compared & ~np.isnan(errors).any(axis=0)).any():
            return words
        was, now = errors[:, both].round(9)
        return (
            f"{words} Of the {both.sum():,} with a number from each, {self.titles[1]} is closer on "
            f"{(now < was).sum():,} and further on {(now > was).sum():,}, and the mean absolute error goes from "
            f"{was.mean():.2f} to {now.mean():.2f}."
        )

    @property
    def aside(self) -> str:
        if not (count := int(self.spread(self.examples).sum())):
            return ""
        right, labelled = (int((self.examples & mask).sum()) for mask in (self.right[1], self.new >= 0))
        given = f"{count_of(labelled, 'grade')} that it gave" if self.by_criterion else f"{labelled:,} that it labelled"
        return (
            f"Set apart: {count_of(count, 'worked example')}. {self.titles[1]} is right on {right:,} of the "
            f"{given}. Getting an example right shows nothing, as the answer is in the prompt."
        )


def find_changes(ledger: Ledger, field: Field, old: Rater, new: Rater, round: Round | None = None) -> Changes:
    if old == new:
        raise Refusal(f"{ledger.title(new)} cannot be compared with itself. Name two versions, as in NAME@1 NAME@2.")
    parts: list[Field] = [*ledger.codebook.criteria] if isinstance(field, RubricScore) else [field]
    final, was, now = (ledger.sparse_mixture([name], parts) for name in (FINAL, pin(old), pin(new)))
    within = (final.values >= 0) & (~ledger.responses.failed & (ledger.picked(round) if round else True))[final.rows]
    examples, titles = find_examples(ledger, old, new)[final.rows], (ledger.title(old), ledger.title(new))
    entries = final.fields, final.rows, final.values, was.values, now.values
    return Changes(ledger, field, titles, round, parts, *entries, within & ~examples, within & examples)


def list_comparable(codebook: Codebook) -> list[Field]:
    """An item's own criteria are compared together, under their score."""
    return [*(field for field in codebook.fields if not isinstance(field, CriterionField)), *codebook.rubric_scores]


def compare_named(ledger: Ledger, old: str, new: str, round: str | None, field: str | None) -> Changes:
    """By default in every round, on the scored field."""
    raters = pick_mapper(ledger.raters, old), pick_mapper(ledger.raters, new)
    known = {each.key: each for each in list_comparable(ledger.codebook)}
    if not (chosen := known.get(field or ledger.codebook.primary.key)):
        raise Refusal(f"The codebook has no field {field!r}. {suggest(field or '', known)}")
    return find_changes(ledger, chosen, *raters, ledger.round(round) if round else None)


def report_changes(changes: Changes) -> dict[str, Any]:
    """What the command, the page and the API show."""
    rows, examples = _list_rows(changes, changes.entries), _list_rows(changes, {"example": changes.examples})
    if not (changes.compared.any() or rows or (changes.examples & (changes.new >= 0)).any()):
        none = f"No {changes.ledger.codebook.subject}{changes.place}"
        raise Refusal(f"{none} has a final label and one from each mapper. Code some, and run both.")
    warnings = [*_warn_of_picking(changes), *_remind_of_tuning(changes)]
    return {"rows": rows, **changes.counts, "examples": examples, "warnings": warnings}


def _list_rows(changes: Changes, kinds: dict[str, Mask]) -> list[dict[str, Any]]:
    responses, handles = changes.ledger.responses, dict[int, int]()
    for batch in in_batches(responses.ids[changes.spread(np.any(list(kinds.values()), axis=0))].tolist(), 900):
        handles |= dict(Response.everything.filter(id__in=batch).values_list("id", "handle"))
    sides = {"final": changes.finals, "old": changes.old, "new": changes.new}
    return [
        {"change": kind, "field": field.key, "handle": f"{handles[responses.ids[row]]:016x}"}
        | {name: responses.column(name)[row] or None for name in ("item", "system", "condition", "repeat")}
        | {name: field.decode(labels[entry]) if labels[entry] >= 0 else None for name, labels in sides.items()}
        | ({"criterion": changes.ledger.criteria.name(entry)} if changes.by_criterion else {})
        for kind, chosen in kinds.items()
        for entry in sorted(np.flatnonzero(chosen).tolist(), key=changes.rows.__getitem__)
        for row, field in [(changes.rows[entry], changes.parts[changes.fields[entry]])]
    ]


def _warn_of_picking(changes: Changes) -> list[str]:
    if not changes.examples.any() or (changes.compared & ~changes.right[0]).any():
        return []
    return [
        f"Apart from the worked examples, {changes.titles[0]} made no mistake here, so nothing could be fixed. "
        "To see whether the examples help, run both versions on another coded round."
    ]


def _remind_of_tuning(changes: Changes) -> list[str]:
    ledger, round, unmarked, warnings = changes.ledger, changes.round, changes.spread(changes.compared), list[str]()
    for each in ledger.rounds:
        unmarked &= ~(ledger.picked(each) & each.tuning)
    loose = unmarked.copy()
    for each in [round] if round else ledger.rounds:
        if (unmarked & ledger.picked(each)).any():
            loose &= ~ledger.picked(each)
            command = shlex.join(["adjudica", "tune", ledger.study.name, each.name])
            cause = (
                f"If the round {each.name} shapes the prompt, or your choice of version, it will flatter the mapper."
            )
            how = Option(f"with `{command}`.", "on its page.")
            warnings.append(Message(cause, " Mark it as used for tuning ", how))
    if count := int(loose.sum()):
        counted = count_of(count, ledger.codebook.subject)
        cause = f"No round holds {counted} compared here, so no audit can leave them out. "
        how = Option("with `adjudica sample --tuning`, and give it as --round.", "for tuning, and choose it here.")
        warnings.append(Message(cause, "Tune on a round drawn ", how))
    return warnings
