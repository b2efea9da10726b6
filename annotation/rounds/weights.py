"""Design weights: why each response was coded, and so how many responses its label stands for.

The waves of all random rounds are merged: their strata are crossed, and the weights recomputed. Within a crossed
stratum every response had the same chance, so what was drawn there is a simple random sample of it.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from annotation.codebook import Field
from annotation.labels import Column, Ledger, State
from annotation.labels.columns import Mask, Positions, load_columns
from annotation.models import Decision, Rater, Rating, Round, Standing
from annotation.rounds.allocation import MINIMUM
from annotation.rounds.waves import find_coded_start, list_random_rounds, read_waves
from annotation.text import count_of


@dataclass(frozen=True)
class Sample:
    """Arrays line up with the ledger's responses."""

    strata: Column
    """Crossed strata, each within one of the responses' `blocks`. They say nothing of a response that is `certain`."""
    drawn: Mask
    """In the merged random sample, whether coded yet or not."""
    targeted: Mask
    """Coded for a reason other than chance, or for an unknown one."""
    certain: Mask
    """A certainty unit, outside the strata and standing only for itself: targeted, or a failed generation."""
    weights: NDArray[np.float64]
    """Design weights: N/n where drawn, 1 where certain, else 0."""
    thin: Mask
    """In a stratum that is neither fully drawn nor has two draws, so that no valid interval covers it."""
    pending: Mask
    """Drawn in a later wave, which this sample does not hold yet. Its labels so far count for nothing."""
    collapsed: int
    """The strata that were joined to a sibling, because too few of their sample were left."""
    notices: list[str]


def read_sample(
    ledger: Ledger, field: Field, *, within: Mask | bool = True, provisional: bool = False, every_wave: bool = False
) -> Sample:
    """Each system's finished waves, so that drawing more takes no figure away.

    `within` is the responses that the figures are about. `provisional` adds the coded start of what is under way.
    `every_wave` is the design as it was drawn, whatever has been coded, for drawing or planning more.
    """
    design = _Design(ledger, field)
    everything = np.full(design.system_count, len(design.waves))
    if every_wave:
        return design.merge(everything, collapse=False)
    settled = design.list_ends(design.settled)
    if provisional:
        return design.merge(everything, finished=np.array([ends[-1] if ends else 0 for ends in settled], np.int64))
    choices = [a or b or [len(design.waves)] for a, b in zip(settled, design.list_ends(design.coded), strict=True)]
    ends = np.array([own[-1] for own in choices], np.int64)
    sample = design.merge(ends)
    # Crossing with a later wave's strata can leave thin ones where there were none.
    for back in range(2, max(map(len, choices), default=0) + 1):
        if not (thin := design.count(sample.thin & within)).any():
            break
        earlier = np.array([own[-min(back, len(own))] for own in choices], np.int64)
        if (better := design.count(design.merge(earlier).thin & within) < thin).any():
            sample = design.merge(ends := np.where(better, earlier, ends))
    return sample


class _Design:
    """A study's waves. A system is one system under one condition, and its `end` is how many waves it uses.

    All the pairs of a condition count as one system, since they share a sample.
    """

    def __init__(self, ledger: Ledger, field: Field) -> None:
        responses, states = ledger.responses, ledger.finals(field).states
        self.ledger, self.field, self.waves, self.tuning = ledger, field, read_waves(ledger), find_tuning(ledger)
        self.targeted, self.notices = find_targeted(ledger, field)
        self.systems = cross_columns(responses.blocks)
        self.system_count = len(self.systems.names)
        exempt = ~responses.applies(field) | self.tuning
        self.settled, self.coded = exempt | (states >= State.DECISION), exempt | (states >= State.DISPUTED)

    def count(self, rows: Mask) -> Positions:
        return np.bincount(self.systems.codes[rows], minlength=self.system_count)

    def list_ends(self, done: Mask) -> list[list[int]]:
        """For each system, the ends at which it has gained responses and all so far are done."""
        ends: list[list[int]] = [[] for _ in range(self.system_count)]
        whole = np.ones(self.system_count, bool)
        for end, wave in enumerate(self.waves, 1):
            whole &= self.count(wave.picked & ~done) == 0
            for system in np.flatnonzero(whole & (self.count(wave.picked) > 0)):
                ends[system].append(end)
        return ends

    def find_picked(self, ends: Positions | None = None) -> Mask:
        picked = np.zeros(len(self.tuning), bool)
        for index, wave in enumerate(self.waves):
            picked |= wave.picked if ends is None else wave.picked & (index < ends)[self.systems.codes]
        return picked

    def merge(self, ends: Positions, *, finished: Positions | None = None, collapse: bool = True) -> Sample:
        """Of the waves after `finished`, if that is given, only the coded start counts."""
        ledger, systems, failed = self.ledger, self.systems.codes, self.ledger.responses.failed
        picked, ever, notices = self.find_picked(ends), self.find_picked(), list(self.notices)
        columns = [
            Column(wave.strata.codes * used[systems], wave.strata.names)
            for index, wave in enumerate(self.waves)
            if (used := (index < ends) & (self.count(wave.picked) > 0)).any()
        ]
        strata = cross_columns([self.systems, *columns])
        # Once a system is wholly coded, it no longer matters why.
        uncovered = ~(self.targeted | failed | (picked if finished is None else picked & self.settled))
        complete = (self.count(uncovered) == 0)[systems]
        late = _find_late(ledger, self.targeted & ~complete & np.isin(strata.codes, strata.codes[picked]))
        if unused := int((late & ~ever).sum()):
            notices.append(
                f"Weighted figures leave out {count_of(unused, ledger.codebook.subject)} coded outside any round "
                "after the random sample was drawn, because how they were picked is unknown."
            )
        targeted = ((self.targeted & ~complete & ~late) | self.tuning) & ~failed
        certain = targeted | failed
        drawn = (picked | complete) & ~certain
        thin, joined = _find_thin(strata.codes, ~certain, drawn), 0
        # A tuning round's responses may have counted toward a top-up's minimums before it was marked.
        if collapse and (weakened := thin & ~_find_thin(strata.codes, ~failed, picked | self.tuning)).any():
            strata, joined = _collapse(strata, systems, columns, ~certain, drawn, weakened)
        if joined:
            alike, units = ("", "pairs") if ledger.codebook.on_pairs else (" of the same system", "responses")
            notices.append(
                f"{'One stratum was' if joined == 1 else f'{joined:,} strata were'} collapsed with the nearest{alike}: "
                f"without the tuning or targeted {units}, fewer than {MINIMUM} were sampled there."
            )
        if finished is not None:
            under_way = drawn & ~self.find_picked(finished) & ~complete
            # What a label was must not decide where a start ends, as a dispute or a wait for a second look would.
            reached = self.coded | find_contested(ledger, self.field)
            drawn = (drawn & ~under_way) | find_coded_start(ledger, strata.codes, under_way, reached)
        sizes, counts = (np.bincount(strata.codes[rows], minlength=len(strata.names)) for rows in (~certain, drawn))
        weights = np.where(drawn, (sizes / np.maximum(counts, 1))[strata.codes], certain)
        thin, pending = _find_thin(strata.codes, ~certain, drawn), ever & ~drawn & ~certain
        notices += self._describe_pending(pending) if finished is None else []
        return Sample(strata, drawn, targeted, certain, weights, thin, pending, joined, notices)

    def _describe_pending(self, pending: Mask) -> list[str]:
        notices, under_way = [], pending & (self.count(pending & ~self.settled) > 0)[self.systems.codes]
        subject = self.ledger.codebook.subject
        until = "a system's" if subject == "response" else "they"
        if count := int(under_way.sum()):
            notices.append(
                f"More is being coded: {count_of(count, subject)} drawn later, of which "
                f"{(under_way & self.settled).sum():,} settled so far. Until {until} are all coded and "
                "adjudicated, weighted and corrected figures rest on the earlier draws."
            )
        if count := int((pending & ~under_way).sum()):
            notices.append(
                f"Weighted and corrected figures leave out {count_of(count, subject)} drawn later in other strata, "
                f"because crossing those with the earlier strata leaves some with fewer than {MINIMUM} sampled. "
                "Top up the round to bring them in."
            )
        return notices


def _find_thin(strata: Positions, within: Mask, drawn: Mask) -> Mask:
    return np.asarray(
        (np.bincount(strata, within & drawn) < np.minimum(np.bincount(strata, within), MINIMUM))[strata] & within
    )


def _collapse(
    strata: Column, systems: Positions, waves: list[Column], free: Mask, drawn: Mask, weakened: Mask
) -> tuple[Column, int]:
    """Joins each weakened stratum to its nearest sibling, and counts those that had one.

    Siblings are of one system and were open to the same waves. The nearest shares most of its name, and then has the
    closest sampling fraction, so that the two together are nearly a simple random sample.
    """
    codes, names, joined = strata.codes.copy(), list(strata.names), 0
    first = np.unique(codes, return_index=True)[1]
    open_to = np.array([wave.codes[first] > 0 for wave in waves], bool).reshape(len(waves), len(first))
    parts, sizes, counts = [set(name.split(" · ")) for name in names], *(np.bincount(codes, m) for m in (free, drawn))
    for own in np.unique(codes[weakened]).tolist():
        alike = (systems[first] == systems[first[own]]) & (open_to == open_to[:, [own]]).all(axis=0) & (counts > 0)
        siblings = [other for other in np.flatnonzero(alike).tolist() if other != own]
        if not siblings or not open_to[:, own].any() or counts[own] >= min(sizes[own], MINIMUM):
            continue
        gaps = np.abs(counts / np.maximum(sizes, 1) - max(counts[own], 1) / sizes[own])
        nearest = min((-len(parts[own] & parts[other]), gaps[other], other) for other in siblings)[-1]
        codes[codes == own], names[nearest], joined = nearest, f"{names[nearest]}, with {names[own]}", joined + 1
        for totals in (sizes, counts):
            totals[nearest], totals[own] = totals[nearest] + totals[own], 0
    return Column(codes, names), joined


def find_contested(ledger: Ledger, field: Field) -> Mask:
    """Responses that wait for a second coder only because the first differed from a confirm round's mapper."""
    demand, finals = ledger.demand, ledger.finals(field)
    waiting = (finals.states == State.WAITING) & (finals.given.counts > 0) & (demand.coders > 1)
    marked = np.any([request.marked for request in ledger.requests.values()], axis=0)
    return np.asarray(waiting & demand.confirming & (demand.fixed == 1) & ~marked)


def find_tuning(ledger: Ledger) -> Mask:
    """A mapper was fitted to these, so they say nothing of how it does on the rest."""
    tuning = np.zeros(len(ledger.responses), bool)
    for round in ledger.rounds:
        tuning |= ledger.picked(round) & round.tuning
    return tuning


def cross_columns(columns: list[Column]) -> Column:
    codes, first = np.zeros(len(columns[0].codes), np.int64), np.zeros(0, np.int64)
    for column in columns:
        _, first, codes = np.unique(codes * len(column.names) + column.codes, return_index=True, return_inverse=True)
    parts = ([part for column in columns for part in column[row].split(" · ")] for row in first.tolist())
    return Column(codes, [" · ".join(dict.fromkeys(p for p in own if p and p != "all responses")) for own in parts])


def find_targeted(ledger: Ledger, field: Field) -> tuple[Mask, list[str]]:
    """A targeted round counts only once it is finished: its easy part alone would be a biased pick."""
    states, notices = ledger.finals(field).states, []
    targeted = _find_unexplained(ledger) & (states >= State.DISPUTED)
    for round in ledger.rounds:
        if round.purpose == Round.Purpose.TARGETED or round.tuning:
            picked = ledger.picked(round)
            if round.tuning or (states[picked] >= State.DECISION).all():
                targeted |= picked
            else:
                notices.append(f"The targeted round {round.name} is unfinished, so weighted figures leave it out.")
    return targeted, notices


def _find_unexplained(ledger: Ledger) -> Mask:
    """Responses with imported labels of unknown origin. An import that keeps within the rounds is taken as theirs."""
    responses, in_rounds = ledger.responses, ledger.demand.coders > 0
    ratings = Rating.objects.filter(rater__study=ledger.study, rater__kind=Rater.Kind.CODER, round=None)
    decisions = Decision.objects.filter(version__study=ledger.study)
    unexplained = (ledger.finals(ledger.codebook.primary).states >= State.DISPUTED) & ~in_rounds
    for query in (ratings.filter(standing=Standing.INDEPENDENT), decisions):
        (sources, ids), _ = load_columns(query.exclude(source=None), ("source_id", "response_id"))
        for rows in _split_by(sources, responses.rows_of(ids)):
            unexplained[rows] |= not in_rounds[rows].all()
    return unexplained


def _find_late(ledger: Ledger, targeted: Mask) -> Mask:
    """Labels of unknown origin that came after the first draw, and so may have skipped what was drawn.

    With weight 1 the errors that they found would count twice: themselves, and through their like in the sample.
    """
    late = targeted.copy()
    for round in ledger.rounds:
        if round.purpose == Round.Purpose.TARGETED or round.tuning:
            late &= ~ledger.picked(round)
    if late.any():
        start = min(round.created_at for round in list_random_rounds(ledger))
        ratings = Rating.objects.filter(rater__study=ledger.study, rater__kind=Rater.Kind.CODER)
        for query in (ratings, Decision.objects.filter(version__study=ledger.study)):
            (ids,), _ = load_columns(query.filter(created_at__lt=start), ("response_id",))
            late &= ~ledger.responses.mask_of(ids)
    return late


def _split_by(keys: Positions, rows: Positions) -> list[Positions]:
    return [rows[(keys == key) & (rows >= 0)] for key in np.unique(keys)]
