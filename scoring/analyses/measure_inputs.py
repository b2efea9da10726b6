"""What each response adds to a codebook's measure: from its labels and criteria, or from its attributes."""

import json
import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from annotation.codebook import RubricScore
from annotation.codebook.measures import Measure
from annotation.errors import NotFound
from annotation.labels import FAILED, MISSING, Column, Ledger
from annotation.labels.ledger import SparseMixture
from annotation.models import Response
from mapping.mappers.rules import StatedReader
from scoring.stats.arrays import Bools, Floats, Ints
from scoring.stats.scores import AnswerKey

BINS = 10
_SCORE = RubricScore(key="score", floored=True)
_NO_RUBRIC = "No criterion of the codebook applies to these responses."
# A range, or a mark out of something, is not one confidence.
_CONFIDENCE = re.compile(r"[\s~≈(]*+(\d++(?:[.,]\d++)?+|\.\d++)\s*+(%|percent)?+(?!\s*(?:[-–/]|to|out of)\s*\d|\w)")


@dataclass(frozen=True, eq=False)
class Inputs:
    """The measure is a statistic over the cells of the `known` responses."""

    cells: Sequence[Floats]
    """Part and whole; for calibration, a column for each bin."""
    counted: Bools
    """The responses that the measure is about. It is incomplete while one of them is not known."""
    known: Bools
    lack: str
    """What a response that is not known lacks."""
    needs: list[tuple[Bools, str]] = field(default_factory=list)
    """It is undefined, for that reason, in a group that has none of those responses."""
    reached: Bools | None = None
    """Where it rests on labels: the responses that raters have got to, even if they failed."""
    assumed: Bools | None = None
    """Responses whose blank list is taken as empty."""


class Grades:
    """How each response did on its criteria."""

    def __init__(self, ledger: Ledger, grades: SparseMixture, gold: AnswerKey, labels: Ints) -> None:
        criteria, size = ledger.criteria, len(labels)
        self._failed, self._ones, self._labels = ledger.responses.failed, np.ones(size), labels
        self._scorable, self._right = gold.given & ~self._failed, gold.accepts(labels)
        weight, critical, add = criteria.points, criteria.critical, criteria.add_up
        met = criteria.is_met(slice(None), grades.values)
        kinds = {"all": np.ones(len(met), bool), "trap": weight < 0, "critical": critical}
        self._scores, self._weighted = _SCORE.numbers(criteria.find_ends(_SCORE, grades.values)[0]), add(weight > 0) > 0
        self._has_rubric, self._has_critical = add(kinds["all"]) > 0, add(critical) > 0
        self._trapped, self._violated = add(met & kinds["trap"]) > 0, add(critical & (met == kinds["trap"])) > 0
        self._open = {name: add(own & (grades.values < 0)) > 0 for name, own in kinds.items()}
        self._waiting = {name: add(own & (grades.values == MISSING)) > 0 for name, own in kinds.items()}
        self.broken = add(grades.values == FAILED) > 0
        """A mapper failed to grade one of its criteria, and no other source did."""

    def find_score(self) -> Inputs:
        """Of answers: a failed generation has nothing to grade."""
        scores, weighted = self._scores, self._weighted
        known = weighted & ~self._open["all"]
        needs = [(self._has_rubric, _NO_RUBRIC), (weighted, "No criterion here has a positive weight.")]
        lack = "a grade for every criterion"
        return Inputs((scores, self._ones), ~self._failed, known, lack, needs, ~self._waiting["all"])

    def find_pass(self) -> Inputs:
        passed = ~self._violated & ~self._failed
        known = self._failed | (self._has_rubric & ~self._open["critical"])
        needs = [(self._has_critical, "No criterion here is critical. Mark some in the codebook: critical = true.")]
        lack = "a grade for every critical criterion"
        return Inputs((passed * self._ones, self._ones), self._ones > 0, known, lack, needs, ~self._waiting["critical"])

    def find_accuracy(self, trapped: bool | None) -> Inputs:
        """Right answers that met a trap, or met none, or either way; always of the same responses."""
        hits = self._right if trapped is None else self._right & (self._trapped == trapped)
        known = self._has_rubric & ~self._open["trap"] & (self._labels >= 0)
        needs = [(self._has_rubric, _NO_RUBRIC), self._need_gold()]
        reached = ~self._waiting["trap"] & (self._labels != MISSING)
        lack = "a label, and a grade for every criterion of negative weight"
        return Inputs((hits * self._ones, self._ones), self._scorable, known, lack, needs, reached)

    def find_calibration(self, confidence: Floats) -> Inputs:
        stated = ~np.isnan(confidence)
        needs = [(stated, "No response here states a confidence."), self._need_gold()]
        known, lack = stated & (self._labels >= 0), "a label and a confidence"
        bins = np.maximum(np.ceil(confidence * BINS - 1e-9) - 1, 0)  # a bin holds its upper edge, and the first 0 too
        gaps = [np.where(bins == own, self._right - confidence, 0) for own in range(BINS)]
        return Inputs(gaps, self._scorable, known, lack, needs, self._labels != MISSING)

    def _need_gold(self) -> tuple[Bools, str]:
        return self._scorable, "No answer here has a gold label."


def read_number(text: str) -> float:
    try:
        number = float(text.strip().removeprefix("$"))
    except ValueError:
        return math.nan
    return number if abs(number) < 1e100 else math.nan


def read_confidence(text: str) -> float:
    """`85%`, `85` and `0.85` are the same."""
    if not (found := _CONFIDENCE.match(text)):
        return math.nan
    number = float(found[1].replace(",", "."))
    share = number / 100 if found[2] or number > 1 else number
    return share if share <= 1 else math.nan


def read_list(text: str) -> frozenset[str]:
    """A JSON list, a list as Python prints it, or entries with ; , | or line breaks between them."""
    with suppress(ValueError, RecursionError):
        if isinstance(entries := json.loads(text), list):
            return frozenset(str(entry).strip() for entry in entries if entry is not None) - {""}
    if (text := text.strip()).startswith("[") and text.endswith("]"):
        return frozenset(entry.strip(" '\"\n") for entry in text[1:-1].split(",")) - {""}
    return frozenset(entry.strip() for entry in re.split(r"[;,|\n]", text)) - {""}


def _read_column(ledger: Ledger, name: str) -> Column:
    try:
        return ledger.responses.column(name)
    except NotFound:
        return Column(np.zeros(len(ledger.responses), np.int64), [""])


def _read_numbers(ledger: Ledger, name: str, read: Callable[[str], float] = read_number) -> Floats:
    column = _read_column(ledger, name)
    return np.array([read(text) for text in column.names], float)[column.codes]


def _require(given: Bools, name: str) -> tuple[Bools, str]:
    return given, f"No response here has a usable “{name}”. Import a table with that column."


def find_overlap(ledger: Ledger, measure: Measure) -> Inputs:
    part, whole = _read_column(ledger, measure.part), _read_column(ledger, measure.whole)
    parts, wholes = ([read_list(text) for text in column.names] for column in (part, whole))
    shared = [len(parts[a] & wholes[b]) for a, b in zip(part.codes.tolist(), whole.codes.tolist(), strict=True)]
    sizes = np.array([len(entries) for entries in wholes], float)[whole.codes]
    blank, counted, system = part.equals(""), sizes > 0, ledger.responses.system.codes
    # An import keeps no empty list, so a blank is empty, unless the system has that list nowhere.
    recorded = np.isin(system, system[~blank])
    needs = [_require(counted, measure.whole), _require(recorded, measure.part)]
    return Inputs(
        (np.array(shared, float), sizes), counted, counted, f"“{measure.part}”", needs, assumed=blank & counted
    )


def find_ratio(ledger: Ledger, measure: Measure) -> Inputs:
    parts, wholes = _read_numbers(ledger, measure.part), _read_numbers(ledger, measure.whole)
    known = (wholes > 0) & (parts >= 0) & (parts <= wholes) & (parts % 1 == 0) & (wholes % 1 == 0)
    counted = (wholes != 0) & (known | ~ledger.responses.failed)
    needs = [_require(wholes > 0, measure.whole), _require(known, measure.part)]
    return Inputs((parts, wholes), counted, known, f"a count “{measure.part}” out of “{measure.whole}”", needs)


def find_mean(ledger: Ledger, measure: Measure) -> Inputs:
    values = _read_numbers(ledger, measure.attribute)
    known, ones = ~np.isnan(values), np.ones(len(values))
    return Inputs(
        (values, ones), ones > 0, known, f"a number “{measure.attribute}”", [_require(known, measure.attribute)]
    )


def find_confidence(ledger: Ledger, measure: Measure) -> Floats:
    values = _read_numbers(ledger, measure.attribute, read_confidence)
    blank = _read_column(ledger, measure.attribute).equals("")
    if measure.stated.strip() and blank.any():
        reader = StatedReader(ledger.codebook.primary.model_copy(update={"stated": measure.stated}))
        rows = dict(zip(ledger.responses.ids[blank].tolist(), np.flatnonzero(blank).tolist(), strict=True))
        for pk, text in Response.objects.filter(study=ledger.study).values_list("id", "text").iterator(1000):
            if pk in rows:
                values[rows[pk]] = read_confidence(reader.find_statement(text) or "")
    return values
