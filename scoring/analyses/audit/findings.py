"""The rules that turn an audit's intervals into statements. docs/methods.md states those that find a fault."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import product
from typing import ClassVar

import numpy as np
from django.utils.text import capfirst

from annotation.codebook import NumberField, RubricScore, as_choice
from annotation.text import count_of, join_words
from scoring.analyses.audit.accuracy import measure_case, measure_labels
from scoring.analyses.audit.advice import advise, name_figures
from scoring.analyses.audit.bias import Biases
from scoring.analyses.audit.effect import Effect, Mean, Shift
from scoring.analyses.audit.gap import SystemGap
from scoring.analyses.audit.rivals import CoderComparison, MapperComparison
from scoring.analyses.audit.sample import AuditSample
from scoring.analyses.audit.verdict import INCONSISTENT, LENGTH_BIAS, POSITION_BIAS, Verdict, write_headline
from scoring.display.table import write_change, write_estimate, write_p, write_value
from scoring.figures.coefficients import find_lead
from scoring.figures.rows import Figures, find_side, list_some
from scoring.stats.arrays import number_values
from scoring.stats.bounds import FEW_CASES
from scoring.stats.estimation import Estimate
from scoring.stats.panel import Paired

HIGH_AGREEMENT = 0.8
LOW_RECALL = 0.8
MARGIN = 0.05
_POINTS = f"{MARGIN * 100:g} points"
MIN_LABEL_CASES = 10
MIN_SPLITS = 6  # a sign test cannot reach 0.05 with fewer


def reach_verdict(
    sample: AuditSample,
    figures: Figures,
    gap: SystemGap | None,
    effects: Sequence[Effect],
    coders: CoderComparison,
    biases: Biases | None,
    rival: MapperComparison | None = None,
) -> Verdict:
    """`figures` are the pooled rows of the sample's lead reading, so that the verdict quotes what the tables show."""
    judge = (_PairJudge if biases else _NumberJudge if sample.field.averages else _LabelJudge)(sample, figures)
    if judge.compared:
        judge.weigh_agreement()
        judge.weigh_effects(effects)
        judge.weigh_systems(gap)
        for effect in effects:
            judge.weigh_order(effect, named=len(effects) > 1 or bool(biases))
    if biases and isinstance(judge, _PairJudge):
        judge.weigh_biases(biases)
    judge.weigh_coders(coders)
    if rival:
        judge.weigh_rival(rival)
    return judge.conclude()


class _Judge(ABC):
    """A claim for the mapper must survive the worst outcome of the disputes, and one against it the best."""

    coefficient: ClassVar[str]
    """The one that must be high, as a sentence calls it."""
    error: ClassVar[tuple[str, str]]
    """What may differ between systems, and its plural."""
    sign: ClassVar[int]
    """1 where rivals are compared by how often they are right, and -1 where by their error."""

    def __init__(self, sample: AuditSample, figures: Figures) -> None:
        self.sample, self.figures, self.verdict, lead = sample, figures, Verdict(), sample.lead
        self.pooled, *self.systems = sample.group_systems(lead.within)
        self.disputes = int((sample.disputed & lead.within & (sample.labels >= 0)).sum())
        self.compared, self.subject = int(sample.compared[self.pooled.rows].sum()), sample.subject
        self.cases = (find_lead(figures) or figures["agreement"]).cases or 0
        self.weighting = "weighted by the design, " * bool(sample.weighted)
        self.allowing = ", allowing for the open disputes" * bool(self.disputes)
        self.poor = self.close = self.even = False
        self.unbiased = True
        self.wanting = self.cases < FEW_CASES
        """More coding could settle something."""

    @abstractmethod
    def describe_agreement(self) -> str: ...

    @abstractmethod
    def bound_coefficient(self, case: str) -> tuple[float, float]: ...

    @abstractmethod
    def describe_held_out(self, held: Paired) -> str: ...

    @abstractmethod
    def describe_rival(self, rival: MapperComparison) -> str: ...

    @property
    def margin(self) -> float:
        return MARGIN

    def write_size(self, size: float | None, unit: bool = True) -> str:
        """Of a gap between errors."""
        return (
            write_value(size or 0, "number") if self.sample.error_unit == "number" else _points(size) + " points" * unit
        )

    def write_error(self, error: float) -> str:
        return write_value(error, "share")

    def record(
        self, claim: str, cases: int, *, fault: bool = False, permuted: bool = False, coded: bool = True
    ) -> bool:
        """Files a claim whose bound is met, and says whether the sample can carry it.

        Resampling needs many cases, and a permutation test does not. `coded` if it rests on people's labels.
        """
        doubt = self.sample.doubt if coded else None
        if sound := (permuted or cases >= FEW_CASES) and not doubt:
            self.verdict.established.append(claim)
            self.verdict.faults += [claim] * fault
        else:
            few = f"On only {count_of(cases, 'case')} so far"
            limit = f"On the coded {self.subject}s only" if doubt else few
            self.verdict.not_established.append(f"{limit}, {claim[0].lower()}{claim[1:]}")
        return sound

    def leave_open(self, question: str) -> None:
        self.verdict.not_established.append(question)

    def weigh_agreement(self) -> None:
        low, high = self.bound_coefficient("worst")[0], self.bound_coefficient("best")[1]
        name, figures = self.coefficient, self.weighting + self.describe_agreement()
        start, span = capfirst(name), f" Allowing for the open disputes, {name} may be {low:z.2f} to {high:z.2f}."
        span *= bool(self.disputes)
        self.verdict.agreement = f"{capfirst(figures)}.{span}" + f" {self.sample.doubt}" * bool(self.sample.doubt)
        if low >= HIGH_AGREEMENT:
            self.close = self.record(f"{start} is at least {HIGH_AGREEMENT}: {figures}.", self.cases)
        elif high < HIGH_AGREEMENT:
            self.poor = not self.sample.doubt  # a targeted round is of the hard responses
            self.record(f"{start} is below {HIGH_AGREEMENT}: {figures}.", self.cases, fault=True)
        else:
            self.wanting = True
            self.leave_open(f"Whether {name} reaches {HIGH_AGREEMENT}: {figures}.{span}")

    def weigh_effects(self, effects: Sequence[Effect]) -> None:
        """A shift is a fault unless it is shown to be small."""
        small, unsure = list[Effect](), list[Effect]()
        for effect in effects:
            (low, high), mean = effect.sure or (-np.inf, np.inf), effect.mean
            slight = max(-low, high) <= MARGIN * mean.span
            if low > 0 or high < 0:
                claim = f"It {'over' if low > 0 else 'under'}states {mean.name}: {self._describe_effect(effect)}."
                claim += f" That is within {_write_margin(mean)}." * slight
                self.record(claim, effect.error.cases, fault=not slight)
            else:
                (small if slight else unsure).append(effect)
            self.unbiased &= slight
        if small:
            claim = f"It moves {self._describe_effects(small, 'by no more than')}."
            self.record(claim, min(effect.error.cases for effect in small))
        if unsure:
            self.wanting = True
            self.leave_open(f"Whether it moves {self._describe_effects(unsure, 'by more than')}.")

    def _describe_effect(self, effect: Effect) -> str:
        return f"{self.weighting}its figure minus people's is {_write_shift(effect.error, effect.mean.error_unit)}"

    def _describe_effects(self, effects: Sequence[Effect], by: str) -> str:
        start = f"{join_words([each.mean.name for each in effects])} {by} {_write_margin(effects[0].mean)}"
        pooled = ", over all systems" * (len(self.systems) > 1)
        return start + pooled + self.allowing + f": {self._describe_effect(effects[0])}" * (len(effects) == 1)

    def weigh_order(self, effect: Effect, *, named: bool) -> None:
        if not (tau := effect.tau) or tau.value is None:
            return
        systems = "the systems" + f" by {effect.mean.name}" * named
        figures = f"{self.weighting}Kendall's tau-b is {write_estimate(tau, 'coefficient')}"
        if self.disputes:
            self.leave_open(f"Whether it orders {systems} as people do. Without the open disputes, {figures}.")
        elif effect.reversed or (tau.high is not None and tau.high < HIGH_AGREEMENT):
            pairs = list_some((f"{higher} above {lower}" for higher, lower in effect.reversed), 3)
            claim = f"It does not order {systems} as people do: {figures}."
            claim += f" Unlike them, it puts {pairs}." * bool(pairs)
            self.record(claim, tau.cases, fault=True)
        elif (tau.low or 0) >= HIGH_AGREEMENT:
            self.record(f"It orders {systems} much as people do: {figures}.", tau.cases)
        else:
            self.leave_open(f"Whether it orders {systems} much as people do: {figures}.")

    def weigh_systems(self, gap: SystemGap | None) -> None:
        unchecked = [group.name for group in self.systems if not self.sample.compared[group.rows].any()]
        if unchecked:
            self.wanting = True
            self.leave_open(f"How it does on systems that this sample does not cover: {list_some(unchecked)}.")
        if not gap:
            self.even = not unchecked
            return
        size, (error, errors) = self.write_size, self.error
        largest = f"{size(gap.largest.value)} ({size(gap.largest.low, False)} to {size(gap.largest.high, False)})"
        permuted = gap.p <= 0.05 and not self.disputes
        if gap.sure.low > 0:
            worse, better = (f"{self.write_error(gap.rates[name])} for {name}" for name in gap.surest)
            claim = f"Its {error} differs between systems: {worse} against {better}. The largest gap is {largest}."
            self.record(claim, gap.largest.cases, fault=True, permuted=permuted)
        elif permuted and gap.sure.high > self.margin:
            most, least = (f"{self.write_error(gap.rates[name])} for {name}" for name in (gap.highest, gap.lowest))
            claim = (
                f"Its {error} differs between systems ({write_p(gap.p)}), from {least} to {most}. "
                f"The size of that gap is uncertain: {largest}."
            )
            self.record(claim, gap.largest.cases, fault=True, permuted=True)
        elif gap.sure.high <= self.margin:
            claim = f"Its {errors} for any two checked systems are within {size(gap.sure.high)}."
            claim += " The errors may still lean different ways." * (self.sign > 0)
            self.even = self.record(claim, gap.largest.cases) and not unchecked
        else:
            self.wanting = True
            self.leave_open(
                f"A difference in its {error} between systems is not shown, and not ruled out: the largest gap is "
                f"{size(gap.largest.value)}, and could be {size(gap.sure.high, False)}{self.allowing}."
            )

    def weigh_coders(self, coders: CoderComparison) -> None:
        held, test = coders.held_out, coders.alt_test
        if held.difference.low is not None and held.difference.high is not None:
            least, most = sorted(self.sign * end for end in (held.difference.low, held.difference.high))
            figures = self.weighting + self.describe_held_out(held)
            if most < 0 and _splits(held):
                self.record(f"It does worse than a held-out coder: {figures}.", held.difference.cases, fault=True)
            elif least >= -self.margin:
                margin = f"{MARGIN * 100:g} points" if self.sign > 0 else f"{self.margin:g}"
                self.record(f"It is at most {margin} behind a held-out coder: {figures}.", held.difference.cases)
            else:
                self.leave_open(f"Whether it does as well as a held-out coder: {figures}.")
        won = f"{test.winning_rate.numerator} of {count_of(len(test.contests), 'coder')}, epsilon {coders.epsilon:g}"
        if not test.contests:
            self.leave_open(f"Whether it could stand in for a coder. {test.winning_rate.reason}")
        elif not test.passed:
            self.leave_open(f"That it could stand in for a coder: it fails the alternative annotator test ({won}).")
        elif len(test.contests) < 3:
            self.leave_open(
                f"That it could stand in for a coder: it passes the alternative annotator test ({won}), "
                "but the test is meant for three coders or more."
            )
        else:
            claim = f"It passes the alternative annotator test ({won}). That does not show that results are unbiased."
            self.record(claim, test.advantage.cases)

    def weigh_rival(self, rival: MapperComparison) -> None:
        paired = rival.paired
        if rival.sure is None or paired.difference.value is None:
            return self.leave_open(f"Whether it is better than {rival.title}. {paired.difference.reason}")
        least, most = sorted(self.sign * end for end in rival.sure)
        figures = self.weighting + self.describe_rival(rival)
        if (least > 0 or most < 0) and _splits(paired):
            claim = (
                f"It is {'better' if least > 0 else 'worse'} than {rival.title} on the same {self.subject}s: {figures}."
            )
            self.record(claim, paired.difference.cases)
        else:
            self.leave_open(f"Whether it or {rival.title} is the better mapper: {figures}.")

    def conclude(self) -> Verdict:
        sample, verdict, noun = self.sample, self.verdict, self.sample.noun
        unlabelled = int(sample.find_owners(sample.answered & (sample.labels < 0)).sum())
        if not self.compared:
            how = "How close it is" if sample.field.averages else "How often it is right"
            verdict.not_established.insert(0, f"{how}: no {self.subject} has its {noun} and a final {noun}.")
        elif verdict.faults:
            verdict.level = "faulty"
        else:
            covered = unlabelled <= MARGIN * sample.scope.answered.sum()
            verdict.level = "supported" if self.close and self.even and self.unbiased and covered else "undecided"
        if sample.doubt:
            verdict.not_established.insert(0, sample.doubt)
        if unlabelled:
            done = "graded in full" if sample.by_grade or isinstance(sample.field, RubricScore) else "labelled"
            self.leave_open(f"How it would do on the {count_of(unlabelled, self.subject)} that it has not {done}.")
        verdict.headline = write_headline(sample, verdict.level, name_figures(sample))
        if verdict.level == "undecided" and self.poor:
            verdict.headline += f" On these {noun}s it does poorly."
        verdict.next_steps = advise(sample, self.compared, unlabelled, fault=bool(verdict.faults), wanting=self.wanting)
        return verdict


class _LabelJudge(_Judge):
    """For one label, a set of labels, or a grade: each matches the final one or does not."""

    coefficient, error, sign = "kappa", ("error", "error rates"), 1

    def describe_agreement(self) -> str:
        raw, kappa = (
            write_estimate(self.figures["agreement"]),
            write_estimate(self.figures["cohen_kappa"], "coefficient"),
        )
        finals = "final sets of labels in full" if self.sample.parts else f"final {self.sample.noun}s"
        f1 = self.figures.find("macro_f1")
        mean = f", the mean F1 of met and not met is {write_estimate(f1, 'coefficient')}" if f1 and f1.value else ""
        return f"it matches {raw} of {finals}{mean}, and kappa is {kappa}"

    def describe_held_out(self, held: Paired) -> str:
        mapper, coder = write_estimate(held.first), write_estimate(held.second)
        return f"it matches the other coders in {mapper}, and the coder in {coder}"

    def describe_rival(self, rival: MapperComparison) -> str:
        first, second = write_estimate(rival.paired.first), write_estimate(rival.paired.second)
        return f"it is right on {first}, and {rival.title} on {second}"

    def bound_coefficient(self, case: str) -> tuple[float, float]:
        sample = self.sample
        found = measure_case(sample, sample.lead, self.pooled, case, ["cohen_kappa"]) if self.disputes else self.figures
        kappa, raw = found["cohen_kappa"], found["agreement"]
        if kappa.low is not None and kappa.high is not None:
            return kappa.low, kappa.high
        if kappa.value is None or raw.low is None or raw.value is None:
            return -1.0, 1.0
        if raw.value < 1:  # one side gave a single label, so every resample gives the same kappa
            missed = (1 - raw.value) * raw.n >= MIN_LABEL_CASES
            return (kappa.value, kappa.value) if missed else (-1.0, 1.0)
        # No error was seen, so the exact bound on raw agreement is put on kappa's scale.
        rows = sample.lead.within & (sample.labels >= 0) & (sample.compared | sample.disputed)
        counts = np.bincount(number_values(sample.labels[rows]), sample.lead.design.take(rows).weights)
        return 1 - (1 - raw.low) / (1 - float(((counts / counts.sum()) ** 2).sum())), 1.0

    def weigh_agreement(self) -> None:
        super().weigh_agreement()
        sample = self.sample
        if sample.parts:
            missed = [each for part in sample.parts.values() for each in self._list_missed(part, ["yes"])]
        else:
            missed = self._list_missed(sample, as_choice(sample.field).outcomes)
        if missed:
            those = (
                "criteria that people graded so"
                if sample.by_grade
                else f"{self.subject}s that people gave these labels"
            )
            claim = f"It finds under {LOW_RECALL:.0%} of the {those}: {list_some(missed, 4)}."
            self.record(claim, self.cases, fault=True)

    def _list_missed(self, sample: AuditSample, codes: Sequence[str]) -> list[str]:
        seen = measure_labels(sample, sample.lead, self.pooled)
        best = measure_labels(sample, sample.lead, self.pooled, "best") if self.disputes else seen
        return [
            f"{sample.field.title_of(code)} at {write_estimate(seen['recall', code])}"
            for code in codes
            if seen["recall", code].cases >= MIN_LABEL_CASES and (best["recall", code].high or 1) < LOW_RECALL
        ]


class _PairJudge(_LabelJudge):
    """Errors are weighed by what they do to each system's win rate, as no error is one system's alone."""

    def weigh_effects(self, effects: Sequence[Effect]) -> None:
        """A shift must be shown among all the systems at once. That each is small needs no such adjustment."""
        shifts, moved = effects[0].systems, set()
        self.unbiased = all(_is_slight(own) for own, _ in shifts.values())
        adjusted = ", with intervals adjusted for the number of systems" * (len(shifts) > 2)
        for sign, enough in product((1, -1), (True, False)):
            found = {
                name: shift
                for name, (_, shift) in sorted(shifts.items(), key=lambda each: -abs(each[1][0].error.value or 0))
                if _find_sign(shift) == sign and (shift.error.cases >= FEW_CASES) == enough
            }
            if found:
                named = list_some((f"{name} by {_write_shift(own.error)}" for name, own in found.items()), 4)
                claim = f"It {'over' if sign > 0 else 'under'}states the win rate of {named}{adjusted}."
                slight = all(_is_slight(shifts[name][0]) for name in found)
                claim += f" That is within {_POINTS}." * slight
                self.record(claim, max(own.error.cases for own in found.values()), fault=not slight)
                moved |= set(found)
        if self.unbiased:
            cases = min(own.error.cases for own, _ in shifts.values())
            self.record(f"It moves no checked system's win rate by more than {_POINTS}{self.allowing}.", cases)
        elif unsure := {name: own.error for name, (own, _) in shifts.items() if not (name in moved or _is_slight(own))}:
            self.wanting, name = True, max(unsure, key=lambda name: abs(unsure[name].value or 0))
            self.leave_open(
                f"Whether it moves the win rate of {list_some(unsure, 4)} by more than {_POINTS}{self.allowing}: "
                f"for {name}, {self.weighting}its figure minus people's is {_write_shift(unsure[name])}."
            )

    def weigh_biases(self, biases: Biases) -> None:
        self._weigh_swap(biases.consistency)
        self._weigh_position(biases)
        self._weigh_length(biases.length, biases.lean)

    def _weigh_swap(self, found: Estimate) -> None:
        if found.value is None:
            return self.leave_open(f"Whether it is consistent under a swap of the sides. {found.reason}")
        figures = f"it gives the same verdict both ways on {write_estimate(found)} of pairs"
        if found.high is not None and found.high < HIGH_AGREEMENT:
            claim = f"It is inconsistent under a swap of the sides: {figures}. The others count as ties."
            if self.record(claim, found.cases, fault=True, coded=False):
                self.verdict.flaws.append(INCONSISTENT)
        elif (found.low or 0) >= HIGH_AGREEMENT:
            self.record(f"It is mostly consistent under a swap of the sides: {figures}.", found.cases, coded=False)
        else:
            self.leave_open(f"Inconsistency under a swap of the sides is not shown, and not ruled out: {figures}.")

    def _weigh_position(self, biases: Biases) -> None:
        """Judging both orders turns this bias into ties, so it is a fault only where some pairs had one order."""
        found = biases.position if biases.balanced.value is None else biases.balanced
        if found.value is None:
            return self.leave_open(f"Whether it has position bias. {found.reason}")
        figures = f"{write_estimate(found)} of its verdicts for a side went to the one shown first"
        if found is not biases.balanced:
            return self.leave_open(f"Position bias is not shown, as one order cannot tell it from merit: {figures}.")
        figures += ", on the pairs that it judged in both orders" * bool(biases.one_order)
        if found.low is None or found.high is None or found.low <= 0.5 <= found.high:
            return self.leave_open(f"Position bias is not shown: {figures}.")
        claim = f"It shows position bias, for the side shown {'first' if found.low > 0.5 else 'second'}: {figures}."
        claim += " Judging both orders turns that into ties." * (not biases.one_order)
        fault = bool(biases.one_order) and max(0.5 - found.low, found.high - 0.5) > MARGIN
        if self.record(claim, found.cases, fault=fault, coded=False):
            self.verdict.flaws.append(POSITION_BIAS)

    def _weigh_length(self, shift: Shift, lean: Shift) -> None:
        if shift.error.value is None:
            return self.leave_open(f"Whether it has length bias. {shift.error.reason}")
        figures = (
            f"{self.weighting}its share of pairs for the longer text, minus people's, is {_write_shift(shift.error)}"
        )
        if not (sign := _find_sign(shift)):
            ends = " to ".join(write_change(end, "points") for end in shift.sure or ())
            span = f" With the open disputes decided either way, the interval is {ends}." * bool(self.disputes and ends)
            return self.leave_open(f"Length bias is not shown: {figures}.{span}")
        if _find_sign(lean) != sign:
            return self.leave_open(
                f"Length bias is not shown: {figures}, but that may come of how often it gives a tie. "
                f"With a tie as half, it is {_write_shift(lean.error)}."
            )
        claim = f"It shows length bias, preferring the longer text {'more' if sign > 0 else 'less'} often than people"
        claim += f": {figures}." + f" That is within {_POINTS}." * _is_slight(shift)
        if self.record(claim, shift.error.cases, fault=not _is_slight(shift)):
            self.verdict.flaws.append(LENGTH_BIAS)

    def conclude(self) -> Verdict:
        verdict = super().conclude()
        verdict.headline += f" It {join_words(verdict.flaws)}." * bool(verdict.flaws)
        return verdict


class _NumberJudge(_Judge):
    coefficient, error, sign = "the ICC", ("mean signed error", "mean signed errors"), -1

    @property
    def margin(self) -> float:
        assert isinstance(self.sample.field, NumberField)
        return MARGIN * float(np.ptp(self.sample.field.bounds))

    def write_error(self, error: float) -> str:
        return write_change(error, self.sample.error_unit) + " points" * (self.sample.error_unit == "share")

    def describe_agreement(self) -> str:
        icc, mae = write_estimate(self.figures["icc"], "coefficient"), write_estimate(self.figures["mae"], "number")
        return f"its mean absolute error against final values is {mae}, and the ICC is {icc}"

    def describe_held_out(self, held: Paired) -> str:
        mapper, coder = (write_estimate(each, "number") for each in (held.first, held.second))
        return f"on average it is {mapper} from the other coders' mean, and the coder {coder}"

    def describe_rival(self, rival: MapperComparison) -> str:
        first, second = (write_estimate(each, "number") for each in (rival.paired.first, rival.paired.second))
        return f"its mean absolute error is {first}, and that of {rival.title} is {second}"

    def bound_coefficient(self, case: str) -> tuple[float, float]:
        sample = self.sample
        icc = (measure_case(sample, sample.lead, self.pooled, case, []) if self.disputes else self.figures)["icc"]
        return (-1.0, 1.0) if icc.low is None or icc.high is None else (icc.low, icc.high)


def _find_sign(shift: Shift) -> int:
    """0 unless it is shown."""
    return find_side(*shift.sure) if shift.sure else 0


def _is_slight(shift: Shift) -> bool:
    return shift.sure is not None and max(-shift.sure[0], shift.sure[1]) <= MARGIN


def _write_shift(error: Estimate, unit: str = "points") -> str:
    value, *ends = (write_change(each, unit) for each in (error.value, error.low, error.high) if each is not None)
    return value + " points" * (unit == "points") + f" ({' to '.join(ends)})" * bool(ends)


def _write_margin(mean: Mean) -> str:
    return _POINTS if mean.unit == "share" else f"{MARGIN * mean.span:g}"


def _splits(paired: Paired) -> bool:
    return paired.only_first + paired.only_second >= MIN_SPLITS


def _points(share: float | None) -> str:
    return write_value(share or 0, "points").removeprefix("+")
