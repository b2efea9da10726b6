"""The responses that a new mapper fixed and broke. Unlike an audit, this reads tuning rounds: it is how one tunes."""

import shlex
from dataclasses import dataclass
from typing import Any

import numpy as np

from annotation.codebook import Field
from annotation.errors import Refusal
from annotation.labels import FAILED, Labels, Ledger
from annotation.labels.columns import Mask
from annotation.messages import Message, Option
from annotation.models import Rater, Response, Round
from annotation.names import pick_mapper
from annotation.storage.bulk import in_batches
from annotation.text import count_of
from mapping.mappers.examples import find_examples

TITLES = {"fixed": "Fixed", "broke": "Broke", "newly_failed": "Newly failed", "no_longer_failed": "No longer failed"}


@dataclass(frozen=True)
class Changes:
    ledger: Ledger
    field: Field
    titles: tuple[str, str]
    """Of the old mapper and the new."""
    round: Round | None
    old: Labels
    new: Labels
    within: Mask
    """Has a final label, is in the round if one was given, and is no example."""
    examples: Mask
    """The worked examples of either mapper that would be within. It was shown their labels, so they prove nothing."""

    @property
    def finals(self) -> Labels:
        return self.ledger.finals(self.field).labels

    @property
    def compared(self) -> Mask:
        return self.within & (self.old >= 0) & (self.new >= 0)

    @property
    def kinds(self) -> dict[str, Mask]:
        """A failure is no label, so it is listed apart: a prompt that fails more must not look better."""
        was, now = self.old == self.finals, self.new == self.finals
        return {
            "fixed": self.compared & ~was & now,
            "broke": self.compared & was & ~now,
            "newly_failed": self.within & (self.old >= 0) & (self.new == FAILED),
            "no_longer_failed": self.within & (self.old == FAILED) & (self.new >= 0),
        }

    @property
    def counts(self) -> dict[str, int]:
        still_wrong = self.compared & (self.old != self.finals) & (self.new != self.finals)
        masks = {"compared": self.compared, **self.kinds, "still_wrong": still_wrong}
        return {name: int(mask.sum()) for name, mask in masks.items()}

    @property
    def place(self) -> str:
        return f" in the round {self.round.name}" if self.round else ""

    @property
    def headline(self) -> str:
        (old, new), counts = self.titles, self.counts
        return (
            f"Against final labels of {self.field.key}, {new} fixed {counts['fixed']:,} and broke {counts['broke']:,} "
            f"of the {count_of(counts['compared'], self.ledger.codebook.subject)}{self.place} that it and {old} "
            f"labelled. Both are wrong on {counts['still_wrong']:,}."
        )

    @property
    def aside(self) -> str:
        if not (count := int(self.examples.sum())):
            return ""
        right, labelled = (int((self.examples & mask).sum()) for mask in (self.new == self.finals, self.new >= 0))
        return (
            f"Set apart: {count_of(count, 'worked example')}. {self.titles[1]} is right on {right:,} of the "
            f"{labelled:,} that it labelled. Getting an example right shows nothing, as the answer is in the prompt."
        )


def find_changes(ledger: Ledger, field: Field, old: Rater, new: Rater, round: Round | None = None) -> Changes:
    if old == new:
        raise Refusal(f"{ledger.title(new)} cannot be compared with itself. Name two versions, as in NAME@1 NAME@2.")
    within = (ledger.finals(field).labels >= 0) & ~ledger.responses.failed & (ledger.picked(round) if round else True)
    examples, titles = find_examples(ledger, old, new), (ledger.title(old), ledger.title(new))
    labels = ledger.labels(old, field), ledger.labels(new, field)
    return Changes(ledger, field, titles, round, *labels, within & ~examples, within & examples)


def compare_named(ledger: Ledger, old: str, new: str, round: str | None, field: str | None) -> Changes:
    """By default in every round, on the scored field."""
    raters = pick_mapper(ledger.raters, old), pick_mapper(ledger.raters, new)
    chosen = ledger.codebook.field(field or ledger.codebook.primary.key)
    return find_changes(ledger, chosen, *raters, ledger.round(round) if round else None)


def report_changes(changes: Changes) -> dict[str, Any]:
    """What the command, the page and the API show."""
    rows, examples = _list_rows(changes, changes.kinds), _list_rows(changes, {"example": changes.examples})
    if not (changes.compared.any() or rows or (changes.examples & (changes.new >= 0)).any()):
        none = f"No {changes.ledger.codebook.subject}{changes.place}"
        raise Refusal(f"{none} has a final label and one from each mapper. Code some, and run both.")
    warnings = [*_warn_of_picking(changes), *_remind_of_tuning(changes)]
    return {"rows": rows, **changes.counts, "examples": examples, "warnings": warnings}


def _list_rows(changes: Changes, kinds: dict[str, Mask]) -> list[dict[str, Any]]:
    responses, handles = changes.ledger.responses, dict[int, int]()
    for batch in in_batches(responses.ids[np.any(list(kinds.values()), axis=0)].tolist(), 900):
        handles |= dict(Response.everything.filter(id__in=batch).values_list("id", "handle"))
    sides = {"final": changes.finals, "old": changes.old, "new": changes.new}
    return [
        {"change": kind, "field": changes.field.key, "handle": f"{handles[responses.ids[row]]:016x}"}
        | {name: responses.column(name)[row] or None for name in ("item", "system", "condition", "repeat")}
        | {name: changes.field.decode(labels[row]) if labels[row] >= 0 else None for name, labels in sides.items()}
        for kind, chosen in kinds.items()
        for row in np.flatnonzero(chosen).tolist()
    ]


def _warn_of_picking(changes: Changes) -> list[str]:
    if not changes.examples.any() or (changes.compared & (changes.old != changes.finals)).any():
        return []
    return [
        f"Apart from the worked examples, {changes.titles[0]} made no mistake here, so nothing could be fixed. "
        "To see whether the examples help, run both versions on another coded round."
    ]


def _remind_of_tuning(changes: Changes) -> list[str]:
    ledger, round, unmarked, warnings = changes.ledger, changes.round, changes.compared.copy(), list[str]()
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
