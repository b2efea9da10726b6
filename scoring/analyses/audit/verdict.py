"""An audit's conclusion, for one field and over several."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from annotation.codebook import Field, RubricScore
from scoring.analyses.audit.sample import AuditSample
from scoring.analyses.units import AllCriteria
from scoring.figures.rows import list_some

HEADLINES = {
    "unchecked": "{mapper} has not been checked against final {noun}s.",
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
INCONSISTENT, POSITION_BIAS, LENGTH_BIAS = "is inconsistent under a swap", "shows position bias", "shows length bias"


@dataclass
class Verdict:
    """`level` is a key of HEADLINES."""

    level: str = "unchecked"
    headline: str = ""
    established: list[str] = field(default_factory=list)
    not_established: list[str] = field(default_factory=list)
    next_steps: list[str] = field(default_factory=list)
    agreement: str = ""
    """How close the mapper is to people, as a sentence."""
    faults: list[str] = field(default_factory=list)
    """The established findings that make it faulty."""
    flaws: list[str] = field(default_factory=list)
    """Those that are established of a judge of pairs, which the headline names."""

    @property
    def sections(self) -> dict[str, list[str]]:
        return {
            "Established": self.established,
            "Not established": self.not_established,
            "What to do next": self.next_steps,
        }


def combine_verdicts(sample: AuditSample, levels: Sequence[tuple[Field, str]]) -> Verdict:
    """From each field's level. One fault is enough to doubt a mapper, and trust takes every field."""
    seen = {level for _, level in levels}
    level = "faulty" if "faulty" in seen else seen.pop() if len(seen) == 1 else "undecided"
    verdict = Verdict(level, write_headline(sample, level, "figures"))
    coded = {each.key: own for each, own in levels if not _is_pooled(each)}
    for outcome, words in OUTCOMES.items():
        findings = verdict.established if outcome in ("faulty", "supported") else verdict.not_established
        findings += [f"{words} on {name_field(each)}." for each, own in levels if own == outcome and _is_pooled(each)]
        if keys := [key for key in coded if coded[key] == outcome]:
            count = f"{len(keys):,} of the {len(coded):,} fields that it labels: " * (len(coded) > 1)
            findings.append(f"{words} on {count}{list_some(keys)}.")
    return verdict


def _is_pooled(field: Field) -> bool:
    return isinstance(field, AllCriteria | RubricScore)


def name_field(field: Field) -> str:
    """In a sentence."""
    return (
        "the pooled criteria"
        if isinstance(field, AllCriteria)
        else f"the {field.title}"
        if _is_pooled(field)
        else field.key
    )


def write_headline(sample: AuditSample, level: str, figures: str) -> str:
    return HEADLINES[level].format(mapper=sample.title, figures=figures, subject=sample.subject, noun=sample.noun)
