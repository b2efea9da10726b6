"""Which of people's labels an audit rests on, and what they stand for."""

from dataclasses import dataclass, replace

import numpy as np

from annotation.codebook import ChoiceField
from annotation.labels import State
from annotation.labels.columns import Mask, group_rows
from annotation.models import Rater
from annotation.rounds.weights import Sample, find_contested
from annotation.text import count_of
from mapping.mappers.examples import find_examples
from scoring.analyses.scope import Scope
from scoring.figures.rows import Group, Place, Row, list_some
from scoring.stats.arrays import Floats, Ints, divide, number_rows
from scoring.stats.bootstrap import Design

MAX_UNSAMPLED = 0.05


@dataclass(frozen=True, eq=False)
class Reading:
    """Some responses and how they count. Its rows are filed under `prefix`, which is empty for the plain ones."""

    prefix: tuple[str, ...]
    title: str
    within: Mask
    design: Design

    def entitle(self, title: str) -> str:
        return f"{title} ({self.title})" if self.prefix else title

    def file(self, row: Row) -> Row:
        return row.file_under(*self.prefix, title=self.entitle(row.title))


class AuditSample:
    """One mapper's labels of one field beside people's. Arrays line up with the ledger's responses.

    `raw` is the random sample, with any system that was coded in full; without either, it is all that was coded.
    `lead`, which the verdict rests on, is `weighted` if there is one, else `raw`.
    """

    def __init__(self, scope: Scope, mapper: Rater, field: ChoiceField) -> None:
        ledger, finals = scope.ledger, scope.ledger.finals(field)
        self.scope, self.ledger, self.mapper, self.field = scope, ledger, mapper, field
        self.title, self.labels, self.finals = ledger.title(mapper), ledger.labels(mapper, field), finals.labels
        self.disputed, self.subject = finals.disputed, ledger.codebook.subject
        self.examples = find_examples(ledger, mapper)
        self.compared = (self.labels >= 0) & (self.finals >= 0) & ~self.examples
        self.notices: list[str] = []
        self.tuned = False
        self.tuning: str | None = None
        """What became of the responses that were used for tuning."""
        self.doubt: str | None = None
        """Why the coded responses may not stand for the rest."""
        self.weighted: Reading | None = None
        self.targeted: Reading | None = None

        coded = finals.states >= State.DISPUTED
        self.eligible = self._leave_out_tuning(coded)
        design, whole = scope.read_sample(field), self._find_whole(coded)
        random = self.eligible & (design.drawn | whole)
        if self.tuned or not (random & coded).any():
            self.raw = Reading((), "raw", self.eligible, scope.read_final_design(field))
            self._doubt_origin(coded)
        else:
            self.raw = Reading((), "raw", random, scope.read_final_design(field))
            self._weigh(design, whole, coded & self.eligible)
            self.notices += design.notices * bool((design.pending & self.eligible & ~whole).any())
        self.lead = self.weighted or self.raw
        self.uncoded = int((scope.answered & ~coded).sum())
        self.waiting = int((self.eligible & design.drawn & ~coded).sum())
        if contested := int((find_contested(ledger, field) & self.eligible & ~design.pending).sum()):
            self.doubt = (
                f"The figures may flatter the mapper: they leave out {count_of(contested, self.subject)} that wait for "
                "a second coder because the first did not match a mapper."
            )
        if self.waiting:
            self.notices.append(f"The sample is unfinished: {count_of(self.waiting, self.subject)} still to be coded.")

    @property
    def readings(self) -> list[Reading]:
        return [reading for reading in (self.raw, self.weighted, self.targeted) if reading]

    def group_systems(self, within: Mask) -> list[Group]:
        """Those responses pooled, then by system. A system with none of them still has its group."""
        systems = group_rows(self.ledger.responses.system, within=self.scope.answered)
        return [Group(np.flatnonzero(within)), *(Group(rows[within[rows]], Place(name)) for (name,), rows in systems)]

    def extend(self, reading: Reading, rows: Ints, *, disputes: bool = False) -> tuple[Ints, Ints, Design]:
        """As `Design.extend`. With `disputes`, an open one has a final label that matches no other."""
        finals = np.where(self.disputed[rows] & disputes, self.open, self.finals[rows].astype(np.int64))
        places, finals, design = reading.design.take(rows).extend(finals)
        return rows[places], finals, design

    @property
    def open(self) -> int:
        return len(self.field.outcomes)

    def select(self, system: str | None = None, *, targeted: bool = False) -> Mask:
        """The responses of a confusion matrix."""
        reading = self.targeted if targeted else self.raw
        within = reading.within if reading else np.zeros(len(self.labels), bool)
        return within if system is None else within & self.ledger.responses.system.equals(system)

    def _leave_out_tuning(self, coded: Mask) -> Mask:
        usable = coded & (self.labels >= 0) & ~self.examples
        answered, tuning, names = self.scope.answered, np.zeros(len(usable), bool), []
        for round in self.ledger.rounds:
            if round.tuning and (picked := self.ledger.picked(round) & answered).any():
                tuning |= picked
                names.append(round.name)
        if not names:
            return answered
        what = f"{count_of(int(tuning.sum()), self.subject)} used to tune a mapper ({list_some(names)})"
        if (usable & tuning).any() and not (usable & answered & ~tuning).any():
            self.tuned = True
            others = int((coded & answered & ~tuning).sum())
            why = (
                f"{self.title} has no label for the {count_of(others, f'other coded {self.subject}')}"
                if others
                else "nothing else is coded"
            )
            self.tuning = self.doubt = (
                f"The audit could not leave out the {what}, because {why}. Its figures probably flatter the mapper."
            )
            if shown := int((self.examples & answered).sum()):
                self.tuning = self.doubt = f"{self.doubt} It does leave out its {count_of(shown, 'worked example')}."
            return answered & ~self.examples
        self.tuning = f"The audit leaves out the {what}."
        self.notices.append(self.tuning)
        return answered & ~tuning

    def _find_whole(self, coded: Mask) -> Mask:
        """Where people coded all that a system said under a condition, no sampling can have skewed it."""
        groups = number_rows([self.ledger.responses.system.codes, self.ledger.responses.condition.codes])
        return np.asarray(np.bincount(groups, self.eligible & ~coded)[groups] == 0)

    def _doubt_origin(self, coded: Mask) -> None:
        if not self.tuned and (count := int((self.eligible & coded).sum())):
            self.doubt = (
                f"The coded {self.subject}s ({count:,} of {int(self.eligible.sum()):,}) are targeted or of unknown "
                "origin, so their figures may not hold for the rest."
            )

    def _weigh(self, sample: Sample, whole: Mask, coded: Mask) -> None:
        """In an unfinished round, what is coded so far stands for its stratum. A targeted label stands for itself."""
        strata, design, system = sample.strata.codes, self.raw.design, self.ledger.responses.system.codes
        frame = self.eligible & ~sample.certain & ~whole
        sampled = frame & sample.drawn & coded
        shares = divide(np.bincount(strata, frame), np.bincount(strata, sampled), 0)[strata]
        checked = self.eligible & np.isin(system, system[self.raw.within & coded])
        weights: Floats = np.where(sampled, shares, checked & coded & (whole | sample.certain))
        counted, apart = weights > 0, coded & ~self.raw.within & ~sample.pending
        if np.ptp(weights[counted]) > 1e-9 or (counted & apart).any():
            weighted = replace(design, weights=np.where(counted, weights, 1.0))
            self.weighted = Reading(("weighted",), "design-weighted", counted, weighted)
        if apart.any():
            self.targeted = Reading(("targeted",), "targeted", apart, design)
        mapped = checked & (self.labels >= 0)
        if (missed := int((mapped & frame & (shares == 0)).sum())) > MAX_UNSAMPLED * mapped.sum():
            self.doubt = (
                f"{missed:,} of {count_of(int(mapped.sum()), self.subject)} are in strata where nothing is coded yet, "
                "so the figures may not hold for them."
            )
