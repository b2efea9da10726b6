"""The rules that turn an audit's intervals into statements and advice. docs/audit.md states each of them."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from annotation.messages import Message
from annotation.text import count_of
from scoring.analyses.audit.accuracy import SystemGap, measure_case, measure_labels
from scoring.analyses.audit.rivals import CoderComparison, MapperComparison
from scoring.analyses.audit.sample import AuditSample
from scoring.display.table import write_estimate, write_p, write_value
from scoring.figures.rows import Figures, list_some
from scoring.stats.bounds import FEW_CASES
from scoring.stats.panel import Paired

HIGH_KAPPA = 0.8
LOW_RECALL = 0.8
MARGIN = 0.05
MIN_LABEL_CASES = 10
MIN_SPLITS = 6  # a sign test cannot reach 0.05 with fewer

HEADLINES = {
    "unchecked": "{mapper} has not been checked against final labels.",
    "undecided": "It is not yet shown whether {mapper} can be trusted.",
    "faulty": "Do not report {figures} from {mapper} without correcting them.",
    "supported": "{mapper} agrees closely with people on {subject}s like these.",
}
# Of some fields, worst first.
OUTCOMES = {
    "faulty": "Needs correcting",
    "undecided": "Not yet shown",
    "unchecked": "Not checked",
    "supported": "Agrees closely",
}


@dataclass
class Verdict:
    """`level` is a key of HEADLINES."""

    level: str = "unchecked"
    headline: str = ""
    established: list[str] = field(default_factory=list)
    not_established: list[str] = field(default_factory=list)
    next_steps: list[str] = field(default_factory=list)

    @property
    def sections(self) -> dict[str, list[str]]:
        return {
            "Established": self.established,
            "Not established": self.not_established,
            "What to do next": self.next_steps,
        }


def combine_verdicts(sample: AuditSample, levels: Mapping[str, str]) -> Verdict:
    """From each field's level. One fault is enough to doubt a mapper, and trust takes every field."""
    seen = set(levels.values())
    level = "faulty" if "faulty" in seen else seen.pop() if len(seen) == 1 else "undecided"
    verdict = Verdict(level, _write_headline(sample, level, "figures"))
    for each, words in OUTCOMES.items():
        if keys := [key for key in levels if levels[key] == each]:
            findings = verdict.established if each in ("faulty", "supported") else verdict.not_established
            findings.append(
                f"{words} on {len(keys):,} of the {len(levels):,} fields that it labels: {list_some(keys)}."
            )
    return verdict


def _write_headline(sample: AuditSample, level: str, figures: str) -> str:
    return HEADLINES[level].format(mapper=sample.title, figures=figures, subject=sample.ledger.codebook.subject)


def reach_verdict(
    sample: AuditSample,
    figures: Figures,
    gap: SystemGap | None,
    coders: CoderComparison,
    rival: MapperComparison | None = None,
) -> Verdict:
    """`figures` are the pooled rows of the sample's lead reading, so that the verdict quotes what the tables show."""
    judge = _Judge(sample, figures)
    if judge.agreement.n:
        judge.weigh_agreement()
        judge.weigh_labels()
        judge.weigh_systems(gap)
    judge.weigh_coders(coders)
    if rival:
        judge.weigh_rival(rival)
    return judge.conclude()


class _Judge:
    """A claim for the mapper must survive the worst outcome of the disputes, and one against it the best."""

    def __init__(self, sample: AuditSample, figures: Figures) -> None:
        self.sample, self.verdict, lead = sample, Verdict(), sample.lead
        self.pooled, *self.systems = sample.group_systems(lead.within)
        self.disputes = int((sample.disputed & lead.within & (sample.labels >= 0)).sum())
        self.agreement, self.kappa = figures["agreement"], figures["cohen_kappa"]
        self.cases, self.subject = self.agreement.cases or 0, sample.ledger.codebook.subject
        self.weighting = "weighted by the design, " * bool(sample.weighted)
        self.fault = self.poor = self.close = self.even = False
        self.wanting = self.cases < FEW_CASES
        """More coding could settle something."""

    def record(self, claim: str, cases: int, *, permuted: bool = False) -> bool:
        """Files a claim whose bound is met, and says whether the sample can carry it.

        Resampling needs many cases, and a permutation test does not.
        """
        if sound := (permuted or cases >= FEW_CASES) and not self.sample.doubt:
            self.verdict.established.append(claim)
        else:
            few = f"Seen, but on only {count_of(cases, 'case')}"
            limit = f"On the coded {self.subject}s only" if self.sample.doubt else few
            self.verdict.not_established.append(f"{limit}: {claim[0].lower()}{claim[1:]}")
        return sound

    def leave_open(self, question: str) -> None:
        self.verdict.not_established.append(question)

    def weigh_agreement(self) -> None:
        low, high = self._bound_kappa("worst")[0], self._bound_kappa("best")[1]
        raw, kappa = write_estimate(self.agreement), write_estimate(self.kappa, "coefficient")
        figures = f"{self.weighting}it matches {raw} of final labels, and kappa is {kappa}"
        if low >= HIGH_KAPPA:
            self.close = self.record(f"Kappa is at least {HIGH_KAPPA}: {figures}.", self.cases)
        elif high < HIGH_KAPPA:
            self.poor = not self.sample.doubt  # a targeted round is of the hard responses
            self.fault |= self.record(f"Kappa is below {HIGH_KAPPA}: {figures}.", self.cases)
        else:
            self.wanting = True
            span = f" Allowing for the open disputes, it may be {low:z.2f} to {high:z.2f}." if self.disputes else ""
            self.leave_open(f"Whether kappa reaches {HIGH_KAPPA}: {figures}.{span}")

    def _bound_kappa(self, case: str) -> tuple[float, float]:
        found = self.disputes and measure_case(self.sample, self.sample.lead, self.pooled, case, ["cohen_kappa"])
        kappa, raw = (found["cohen_kappa"], found["agreement"]) if found else (self.kappa, self.agreement)
        if kappa.low is not None and kappa.high is not None:
            return kappa.low, kappa.high
        if kappa.value is None or raw.low is None or raw.value is None:
            return -1.0, 1.0
        if raw.value < 1:  # one side gave a single label, so every resample gives the same kappa
            missed = (1 - raw.value) * raw.n >= MIN_LABEL_CASES
            return (kappa.value, kappa.value) if missed else (-1.0, 1.0)
        # No error was seen, so the exact bound on raw agreement is put on kappa's scale.
        sample = self.sample
        rows = sample.lead.within & (sample.labels >= 0) & (sample.compared | sample.disputed)
        counts = np.bincount(sample.labels[rows], sample.lead.design.take(rows).weights)
        return 1 - (1 - raw.low) / (1 - float(((counts / counts.sum()) ** 2).sum())), 1.0

    def weigh_labels(self) -> None:
        sample = self.sample
        seen = measure_labels(sample, sample.lead, self.pooled)
        best = measure_labels(sample, sample.lead, self.pooled, "best") if self.disputes else seen
        missed = [
            f"{sample.field.title_of(code)} at {write_estimate(seen['recall', code])}"
            for code in sample.field.outcomes
            if seen["recall", code].cases >= MIN_LABEL_CASES and (best["recall", code].high or 1) < LOW_RECALL
        ]
        if missed:
            claim = f"It finds under {LOW_RECALL:.0%} of the {self.subject}s that people gave these labels"
            self.fault |= self.record(f"{claim}: {list_some(missed, 4)}.", self.cases)

    def weigh_systems(self, gap: SystemGap | None) -> None:
        unchecked = [group.name for group in self.systems if not self.sample.compared[group.rows].any()]
        if unchecked:
            self.wanting = True
            self.leave_open(f"How it does on systems that this sample does not cover: {list_some(unchecked)}.")
        if not gap:
            self.even = not unchecked
            return
        largest = f"{_points(gap.largest.value)} points ({_points(gap.largest.low)} to {_points(gap.largest.high)})"
        permuted = gap.p <= 0.05 and not self.disputes
        if gap.sure.low > 0:
            worse, better = (f"{write_value(gap.rates[name], 'share')} for {name}" for name in gap.surest)
            claim = f"Its error differs between systems: {worse} against {better}. The largest gap is {largest}."
            self.fault |= self.record(claim, gap.largest.cases, permuted=permuted)
        elif permuted and gap.sure.high > MARGIN:
            most, least = (f"{write_value(gap.rates[name], 'share')} for {name}" for name in (gap.highest, gap.lowest))
            claim = (
                f"Its error differs between systems ({write_p(gap.p)}), from {least} to {most}. "
                f"The size of that gap is uncertain: {largest}."
            )
            self.fault |= self.record(claim, gap.largest.cases, permuted=True)
        elif gap.sure.high <= MARGIN:
            claim = f"Its error rates for any two checked systems are within {_points(gap.sure.high)} points."
            self.even = self.record(f"{claim} The errors may still lean different ways.", gap.largest.cases)
            self.even &= not unchecked
        else:
            self.wanting = True
            allowing = ", allowing for the open disputes" if self.disputes else ""
            self.leave_open(
                "A difference in its error between systems is not shown, and not ruled out: the largest gap is "
                f"{_points(gap.largest.value)} points, and could be {_points(gap.sure.high)}{allowing}."
            )

    def weigh_coders(self, coders: CoderComparison) -> None:
        held, test = coders.held_out, coders.alt_test
        if held.difference.low is not None and held.difference.high is not None:
            mapper, coder = write_estimate(held.first), write_estimate(held.second)
            figures = f"{self.weighting}it matches the other coders in {mapper}, and the coder in {coder}"
            if held.difference.high < 0 and _splits(held):
                self.fault |= self.record(f"It does worse than a held-out coder: {figures}.", held.difference.cases)
            elif held.difference.low >= -MARGIN:
                claim = f"It is at most {MARGIN * 100:g} points behind a held-out coder: {figures}."
                self.record(claim, held.difference.cases)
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
        first, second = write_estimate(paired.first), write_estimate(paired.second)
        figures = f"{self.weighting}it is right on {first}, and {rival.title} on {second}"
        if (rival.sure[0] > 0 or rival.sure[1] < 0) and _splits(paired):
            word = "better" if rival.sure[0] > 0 else "worse"
            claim = f"It is {word} than {rival.title} on the same {self.subject}s: {figures}."
            self.record(claim, paired.difference.cases)
        else:
            self.leave_open(f"Whether it or {rival.title} is the better mapper: {figures}.")

    def conclude(self) -> Verdict:
        sample, verdict = self.sample, self.verdict
        unlabelled = int((sample.scope.answered & (sample.labels < 0)).sum())
        if not self.agreement.n:
            verdict.not_established.insert(
                0, f"How often it is right: no {self.subject} has its label and a final label."
            )
        elif self.fault:
            verdict.level = "faulty"
        else:
            covered = unlabelled <= MARGIN * sample.scope.answered.sum()
            verdict.level = "supported" if self.close and self.even and covered else "undecided"
        if sample.doubt:
            verdict.not_established.insert(0, sample.doubt)
        if unlabelled:
            self.leave_open(f"How it would do on the {count_of(unlabelled, self.subject)} that it has not labelled.")
        verdict.headline = _write_headline(sample, verdict.level, "scores" if _is_scored(sample) else "label shares")
        if verdict.level == "undecided" and self.poor:
            verdict.headline += " On these labels it does poorly."
        verdict.next_steps = _advise(sample, self.agreement.n, unlabelled, fault=self.fault, wanting=self.wanting)
        return verdict


def _is_scored(sample: AuditSample) -> bool:
    return sample.field.key == sample.scope.field.key and bool(sample.scope.gold.given.any())


def _advise(sample: AuditSample, compared: int, unlabelled: int, *, fault: bool, wanting: bool) -> list[str]:
    """`fault` if one was shown, and `wanting` if more coding could settle something."""
    steps: list[str] = []
    subject = sample.ledger.codebook.subject
    suggest, mapper, field = sample.scope.suggest_step, sample.title, sample.field.key
    if disputes := int((sample.disputed & sample.eligible).sum()):
        steps.append(f"Adjudicate the {count_of(disputes, 'open dispute')}.")
    if unlabelled and sample.uncoded:
        gaps = count_of(unlabelled, f"unlabelled {subject}")
        steps.append(f"Map the {gaps} again, import labels for the gaps, or have people code them.")
    if sample.waiting:
        steps.append(f"Finish the sample: {count_of(sample.waiting, subject)} still to be coded.")
    elif sample.uncoded and (sample.doubt or (wanting and not fault)):
        size = "a larger" if compared and not sample.doubt else "a fresh" if sample.tuned else "a"
        words = ("ROUND", "--size" if subject == "prompt" else "--per-system", "100", "--mapper", mapper)
        amount = {"amount": "size"} if subject == "prompt" else {}
        draw = suggest("rounds", "the Rounds page", "sample", *words, mapper=mapper, number=100, **amount)
        steps.append(Message(f"Have people code {size} random sample: ", draw, "."))
    cases = len(np.unique(sample.ledger.responses.case.codes[sample.scope.answered]))
    if compared and cases < FEW_CASES:
        steps.append(f"Add cases: there are {cases}, and most findings need {FEW_CASES}.")
    if compared and not sample.uncoded and not sample.tuned:
        steps.append(f"People have coded every {subject}, so report results from final labels.")
    elif compared and not sample.doubt and not _is_scored(sample):
        mix = suggest(
            "mix", "the Label mix page", "mix", "--labels", mapper, "--field", field, labels=mapper, field=field
        )
        steps.append(Message("Report corrected shares: ", mix, "."))
    elif compared and not sample.doubt:
        score = suggest(
            "corrected", "the Corrected scores page", "score", "--labels", mapper, "--corrected", mapper=mapper
        )
        steps.append(Message(f"{'Then report' if steps else 'Report'} corrected scores: ", score, "."))
    if fault:
        steps.append(f"Read its errors in the confusion matrix. If you change it, audit it on fresh {subject}s.")
    return steps


def _splits(paired: Paired) -> bool:
    return paired.only_first + paired.only_second >= MIN_SPLITS


def _points(share: float | None) -> str:
    return write_value(share or 0, "points").removeprefix("+")
