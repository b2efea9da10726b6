"""Which of people's labels an audit rests on, and what they stand for."""

from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from annotation.codebook import Field, MultipleField, NumberField, RubricScore
from annotation.labels import MISSING, Labels
from annotation.labels.columns import Mask, group_rows
from annotation.models import Rater
from annotation.names import FINAL
from annotation.rounds.weights import Sample, find_contested
from annotation.text import count_of
from mapping.mappers.examples import find_examples
from scoring.analyses.scope import Scope
from scoring.analyses.units import GRADE, read_units
from scoring.figures.facing import face_field, turn_design, turn_labels
from scoring.figures.rows import Group, Place, Row, list_some
from scoring.stats.arrays import Floats, Ints, divide, number_rows, widen
from scoring.stats.bootstrap import Design
from scoring.stats.statistic import Unit

MAX_UNSAMPLED = 0.05


@dataclass(frozen=True, eq=False)
class Reading:
    """Some units and how they count. Its rows are filed under `prefix`, which is empty for the plain ones."""

    prefix: tuple[str, ...]
    title: str
    within: Mask
    design: Design

    def entitle(self, title: str) -> str:
        return f"{title} ({self.title})" if self.prefix else title

    def file(self, row: Row) -> Row:
        return row.file_under(*self.prefix, title=self.entitle(row.title))


class AuditSample:
    """One mapper's labels of one field beside people's.

    Arrays line up with the units: the ledger's responses, or for the pooled criteria their grades. `owners` are the
    units' responses, which is what people sample.

    `raw` is the random sample, with any system that was coded in full; without either, it is all that was coded.
    `lead`, which the verdict rests on, is `weighted` if there is one, else `raw`.
    """

    def __init__(self, scope: Scope, mapper: Rater, field: Field) -> None:
        ledger, self.units = scope.ledger, (units := read_units(scope, field))
        self.scope, self.ledger, self.mapper, self.field = scope.narrow(field), ledger, mapper, field
        self.scope.answered = self.scope.answered & np.isin(np.arange(len(ledger.responses)), units.owners)
        self.title, self.labels, self.finals = ledger.title(mapper), units.labels(mapper), units.finals
        self.owners, self.disputed, self._design = units.owners, units.disputed, units.final_design
        self.subject, self.unit = ledger.codebook.subject, units.noun
        self.by_grade = self.unit == GRADE
        self.noun = GRADE if self.by_grade else "value" if field.averages else "label"
        """What a rater gives."""
        self.system, self.answered = ledger.responses.system.take(self.owners), self.scope.answered[self.owners]
        self.sides, self._examples = ledger.responses.sides, find_examples(ledger, mapper)
        self._turned: Mask | None = None
        self.compared = (self.labels >= 0) & (self.finals >= 0) & ~self._examples[self.owners]
        self.notices: list[str] = []
        self.tuned = False
        self.tuning: str | None = None
        """What became of the responses that were used for tuning."""
        self.doubt: str | None = None
        """Why the coded responses may not stand for the rest."""
        self.weighted: Reading | None = None
        self.targeted: Reading | None = None

        settled, self._mapped = (self.finals >= 0) | self.disputed, self.find_owners(self.labels >= 0)
        coded, finished = self.find_owners(settled), ~self.find_owners(~settled)
        self._eligible = eligible = self._leave_out_tuning(coded)
        self.eligible = eligible[self.owners]
        design, whole = scope.read_sample(units.coded), self._find_whole(finished)
        random = eligible & (design.drawn | whole)
        if self.tuned or not (random & coded).any():
            self.raw = self._read((), "raw", eligible)
            self._doubt_origin(settled)
        else:
            self.raw = self._read((), "raw", random)
            self._weigh(design, random, whole, coded & eligible)
            self.notices += design.notices * bool((design.pending & eligible & ~whole).any())
        self.lead = self.weighted or self.raw
        self.uncoded = int((self.scope.answered & ~finished).sum())
        self.waiting = int((eligible & design.drawn & ~finished).sum())
        if contested := int((find_contested(ledger, units.coded) & eligible & ~design.pending).sum()):
            self.doubt = (
                f"The figures may flatter the mapper: they leave out {count_of(contested, self.subject)} that wait for "
                "a second coder because the first did not match a mapper."
            )
        if self.waiting:
            self.notices.append(f"The sample is unfinished: {count_of(self.waiting, self.subject)} still to be coded.")

    @property
    def readings(self) -> list[Reading]:
        return [reading for reading in (self.raw, self.weighted, self.targeted) if reading]

    @cached_property
    def parts(self) -> dict[str, "AuditSample"]:
        """Of a multiple field: whether each label was given, by its code."""
        if not isinstance(field := self.field, MultipleField):
            return {}
        return {code: AuditSample(self.scope, self.mapper, field.binary(n)) for n, code in enumerate(field.codes)}

    @cached_property
    def orders(self) -> Ints:
        """Of pairs: as `Ledger.orders`, for those that the audit does not leave out."""
        kept = self.eligible & ~self._examples
        return widen(np.where(kept[:, None], self.ledger.orders(self.mapper, self.field), MISSING))

    def turn(self, turned: Mask) -> "AuditSample":
        """With each pair's verdicts as the win, tie or loss of side A, or where `turned`, of side B."""
        other = copy(self)
        other.field, other._turned = face_field(self.field), turned
        other.labels, other.finals = turn_labels(self.labels, turned), turn_labels(self.finals, turned)
        return other

    def face(self, system: str | None) -> "AuditSample":
        """For one system's figures. Only verdicts on pairs change."""
        return self.turn(self.sides.system_b.equals(system)) if self.sides and system is not None else self

    def find_system(self, system: str) -> Mask:
        """Its units. A pair is of both its systems."""
        return self.sides.involving(system) if self.sides else self.system.equals(system)

    def find_owners(self, units: Mask) -> Mask:
        """The responses that have one of these units."""
        return np.bincount(self.owners[units], minlength=len(self.ledger.responses)) > 0

    def group_systems(self, within: Mask) -> list[Group]:
        """Those units pooled, then by system. A system with none of them still has its group."""
        if self.sides:
            return [group.keep(within) for group in self._by_side]
        systems = group_rows(self.system, within=self.answered)
        return [Group(np.flatnonzero(within)), *(Group(rows[within[rows]], Place(name)) for (name,), rows in systems)]

    @cached_property
    def _by_side(self) -> list[Group]:
        return self.scope.group_answers("system")

    def extend(self, reading: Reading, rows: Ints, finals: Labels | None = None) -> tuple[Ints, Labels, Design]:
        """As `Design.extend`. `finals`, for all the units, stand in for people's."""
        finals = (self.finals if finals is None else finals)[rows]
        design = reading.design.take(rows)
        design = design if self._turned is None else turn_design(design, self._turned[rows])
        places, finals, design = design.extend(widen(finals))
        return rows[places], finals, design

    @property
    def unchecked(self) -> str:
        """Why a group has no figure."""
        return f"Not checked: none of these {self.subject}s has both a final {self.noun} and the mapper's."

    def name_disputes(self) -> str:
        """How many are open. Empty if none is."""
        count = int((self.disputed & self.eligible).sum())
        return count_of(count, "disputed grade" if self.by_grade else "open dispute") * bool(count)

    @property
    def open(self) -> float:
        """A final label that matches no other."""
        return self.field.no_answer + 1

    def settle(self, decided: Labels | float) -> Labels:
        """The final labels, were these the decisions in the open disputes that the mapper has labelled."""
        return np.where(self.disputed & (self.labels >= 0), decided, self.finals)

    @cached_property
    def ends(self) -> tuple[Labels | float, Labels | float]:
        """Of a number: the least and the most that a dispute could come to. A rubric's settled grades stay."""
        field, ledger = self.field, self.ledger
        assert isinstance(field, NumberField)
        if not (isinstance(field, RubricScore) and self.disputed.any()):
            return 0.0, field.span[1] - field.span[0]
        lowest, highest = ledger.criteria.find_ends(
            field, ledger.sparse_mixture([FINAL], ledger.codebook.criteria).values
        )
        return lowest, highest

    @property
    def error_unit(self) -> Unit:
        """Of an error rate, or of a mean signed error. A rubric's score is shown as a share."""
        return "number" if self.field.averages and not isinstance(self.field, RubricScore) else "share"

    def select(self, system: str | None = None, *, targeted: bool = False) -> Mask:
        """The units of a confusion matrix."""
        reading = self.targeted if targeted else self.raw
        within = reading.within if reading else np.zeros(len(self.labels), bool)
        return within if system is None else within & self.find_system(system)

    def _read(self, prefix: tuple[str, ...], title: str, responses: Mask, weights: Floats | None = None) -> Reading:
        design = self._design if weights is None else replace(self._design, weights=weights[self.owners])
        return Reading(prefix, title, responses[self.owners], design)

    def _leave_out_tuning(self, coded: Mask) -> Mask:
        usable = coded & self._mapped & ~self._examples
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
            if shown := int((self._examples & answered).sum()):
                self.tuning = self.doubt = f"{self.doubt} It does leave out its {count_of(shown, 'worked example')}."
            return answered & ~self._examples
        self.tuning = f"The audit leaves out the {what}."
        self.notices.append(self.tuning)
        return answered & ~tuning

    def _find_whole(self, coded: Mask) -> Mask:
        """Where people coded all that a system said under a condition, no sampling can have skewed it."""
        groups = number_rows(block.codes for block in self.ledger.responses.blocks)
        return np.asarray(np.bincount(groups, self._eligible & ~coded)[groups] == 0)

    def _doubt_origin(self, coded: Mask) -> None:
        if not self.tuned and (count := int((self.eligible & coded).sum())):
            self.doubt = (
                f"The coded {self.unit}s ({count:,} of {int(self.eligible.sum()):,}) are targeted or of unknown "
                "origin, so their figures may not hold for the rest."
            )

    def _weigh(self, sample: Sample, random: Mask, whole: Mask, coded: Mask) -> None:
        """In an unfinished round, what is coded so far stands for its stratum. A targeted label stands for itself."""
        strata, system = sample.strata.codes, self.ledger.responses.blocks[0].codes
        frame = self._eligible & ~sample.certain & ~whole
        sampled = frame & sample.drawn & coded
        shares = divide(np.bincount(strata, frame), np.bincount(strata, sampled), 0)[strata]
        checked = self._eligible & np.isin(system, system[random & coded])
        weights: Floats = np.where(sampled, shares, checked & coded & (whole | sample.certain))
        counted, apart = weights > 0, coded & ~random & ~sample.pending
        if np.ptp(weights[counted]) > 1e-9 or (counted & apart).any():
            self.weighted = self._read(("weighted",), "design-weighted", counted, np.where(counted, weights, 1.0))
        if apart.any():
            self.targeted = self._read(("targeted",), "targeted", apart)
        mapped = checked & self._mapped
        if (missed := int((mapped & frame & (shares == 0)).sum())) > MAX_UNSAMPLED * mapped.sum():
            self.doubt = (
                f"{missed:,} of {count_of(int(mapped.sum()), self.subject)} are in strata where nothing is coded yet, "
                "so the figures may not hold for them."
            )
