"""Figures from a data frame with one response a row. Each function gives the rows that `--json` prints.

`codebook` is a built-in codebook's name, a TOML file, or a list of label codes (lowest first, with `ordinal=True`).
`case` names the column whose values are resampled together; by default `case`, else `item`, else each row by itself.
"""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from adjudica._notebook import frames
from adjudica._notebook.frames import CodebookSource
from annotation.codebook import Codebook, Field, NumberField, as_choice
from annotation.errors import Refusal
from scoring.figures.agreement import RatedField
from scoring.figures.corrected import correct_scores
from scoring.figures.definitions import Scoring, list_statistics
from scoring.figures.evidence import Evidence, Remedies
from scoring.figures.rows import Results, warn_few_cases
from scoring.figures.scores import measure_scores
from scoring.figures.weighting import Labelling
from scoring.stats.agreement import Ratings
from scoring.stats.arrays import FAILED, Bools
from scoring.stats.bootstrap import Design
from scoring.stats.correction import CERTAIN


def agreement(
    frame: pd.DataFrame,
    raters: Sequence[str],
    *,
    codebook: CodebookSource,
    ordinal: bool = False,
    field: str | None = None,
    mappers: Collection[str] = (),
    by: str | None = None,
    case: str | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """Agreement between the columns in `raters`. In those also in `mappers`, an off-list label is a failure.

    Under a rubric, a row holds the grades of one criterion; or, if `field` names the score, one response's scores.
    """
    if isinstance(raters, str) or len(set(raters)) < max(len(raters), 2):
        raise Refusal("Give `raters` a list of two or more different columns.")
    book, frame = frames.read_codebook(codebook, ordinal), frame[~_find_failed(frame)]
    coded = _choose_rated(book, field)
    ratings = np.column_stack([frames.read_labels(frame, name, coded, from_mapper=name in mappers) for name in raters])
    groups = frames.group_by(frame, {})
    groups += frames.group_by(frame, {by if by in ("system", "condition") else "group": by}) if by else []
    results = RatedField(coded, Ratings.of(ratings), Design(frames.read_cases(frame, case), seed=seed)).measure(groups)
    if failures := int((ratings == FAILED).sum()):
        results.warnings.append(f"Labels that are not in the codebook were left out as failures: {failures:,}.")
    return _finish(results)


def _choose_rated(book: Codebook, key: str | None) -> Field:
    if score := next((each for each in book.rubric_scores if each.key == key), None):
        return NumberField(key=score.key, range=score.span)
    if book.rubric and (key == "criteria" or (key is None and not book.non_criteria)):
        return book.criteria[0].model_copy(update={"key": "criteria"})
    return book.field(key) if key else book.primary


def score(
    frame: pd.DataFrame,
    labels: str,
    *,
    codebook: CodebookSource,
    ordinal: bool = False,
    gold: str = "gold",
    system: str | None = None,
    by: str | None = None,
    case: str | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """The column `labels` against gold, for each system and condition. An off-list label is a failure."""
    book = frames.read_codebook(codebook, ordinal)
    failed, slots, scored = _find_failed(frame), _name_systems(frame, system), as_choice(book.primary)
    given = np.where(failed, scored.no_answer, frames.read_labels(frame, labels, scored, from_mapper=True))
    groups = frames.group_by(frame, slots) + (frames.group_by(frame, slots | {"group": by}) if by else [])
    accepted, design = frames.read_gold(frame, gold, scored), Design(frames.read_cases(frame, case), seed=seed)
    return _finish(
        measure_scores(Scoring(scored, list_statistics(book), accepted), Labelling(given, failed, design), groups)
    )


def corrected_score(
    frame: pd.DataFrame,
    mapper: str,
    final: str = "final",
    *,
    codebook: CodebookSource,
    strata: Sequence[str],
    targeted: str | None = None,
    ordinal: bool = False,
    gold: str = "gold",
    system: str | None = None,
    case: str | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """The mapper's scores, corrected by people's labels in `final`, which is empty where no one coded.

    `strata` declares that within each system and condition, and each value of these columns, the coded rows are a
    finished simple random sample; give `[]` for no further strata. Rows that are true in `targeted` were chosen
    otherwise, and stand only for themselves, as do those that the mapper has no label for.
    """
    book = frames.read_codebook(codebook, ordinal)
    failed, slots, scored = _find_failed(frame), _name_systems(frame, system), as_choice(book.primary)
    mapped = np.where(failed, scored.no_answer, frames.read_labels(frame, mapper, scored, from_mapper=True))
    finals = np.where(failed, scored.no_answer, frames.read_labels(frame, final, scored, from_mapper=False))
    certain = failed | (mapped < 0) | (frames.read_flags(frame, targeted) if targeted else False)
    cells = frames.number_rows(frame, [*slots.values(), *([strata] if isinstance(strata, str) else strata)])
    accepted = frames.read_gold(frame, gold, scored)
    evidence = Evidence.gather(
        accepted,
        mapper=mapped,
        final=finals,
        disputed=np.zeros(len(frame), bool),
        strata=np.where(certain, CERTAIN, cells),
        drawn=(finals >= 0) & ~certain,
        cases=frames.read_cases(frame, case),
        no_response=failed,
        scored=accepted.given,
        pending=np.zeros(len(frame), bool),
    )
    groups, everything = frames.group_by(frame, slots), np.ones(len(frame), bool)
    statistics = list_statistics(book)
    return _finish(
        correct_scores(
            Scoring(scored, statistics, accepted), evidence, groups, everything, Remedies(), seed=seed, source=mapper
        )
    )


def _find_failed(frame: pd.DataFrame) -> Bools:
    if not len(frame):
        raise Refusal("The data frame has no rows.")
    return frames.read_flags(frame, "generation_failed") if "generation_failed" in frame else np.zeros(len(frame), bool)


def _name_systems(frame: pd.DataFrame, system: str | None) -> dict[str, str]:
    """A `system` or `condition` column is used without being named, so that systems are never pooled by accident."""
    return {slot: slot for slot in ("system", "condition") if slot in frame} | ({"system": system} if system else {})


def _finish(results: Results) -> pd.DataFrame:
    cautions = dict.fromkeys(results.warnings + warn_few_cases(results.rows))
    return frames.to_frame(results.as_dict()["rows"], list(map(str, cautions)))
