"""Figures from a data frame with one response, or one pair, a row. Each function gives the rows that `--json` prints.

`codebook` is a built-in codebook's name, a TOML file, a list of label codes (lowest first, with `ordinal=True`), or as
a dictionary a codebook or its one field, such as `{"scale": "interval", "range": [1, 5]}`.
`case` names the column whose values are resampled together; by default `case`, else `item`, else each row by itself.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from adjudica._notebook import frames, pairs, rubrics
from adjudica._notebook.frames import CodebookSource
from annotation.codebook import Codebook, Field, RubricScore, as_choice
from annotation.codebook.rubric import is_composite
from annotation.errors import Refusal, suggest
from annotation.matching import find_spelling
from scoring.figures.agreement import RatedField
from scoring.figures.contrasts import Pairing, correct_contrasts, describe_pairing, measure_contrasts
from scoring.figures.corrected import Corrected, correct_scores
from scoring.figures.corrected_pairs import correct_pairs
from scoring.figures.definitions import Scoring, define_against_gold, define_without_gold, list_scored, list_scorings
from scoring.figures.evidence import Evidence, Remedies
from scoring.figures.pairs import PairScoring, measure_pairs, measure_verdicts
from scoring.figures.rows import Group, Results, warn_few_cases
from scoring.figures.scores import measure_scores
from scoring.figures.weighting import Labelling
from scoring.stats.agreement import Ratings
from scoring.stats.arrays import FAILED, MISSING, Bools, Floats
from scoring.stats.bootstrap import Design
from scoring.stats.correction import CERTAIN
from scoring.stats.scores import AnswerKey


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

    Under a rubric it is on the scores, and where cells list the grades, on all criteria too.
    """
    if isinstance(raters, str) or len(set(raters)) < max(len(raters), 2):
        raise Refusal("Give `raters` a list of two or more different columns.")
    book = frames.read_codebook(codebook, ordinal)
    frame = frame[~_find_failed(frame, book)]
    scores = {each.key: each for each in book.rubric_scores if book.rubric}
    rated, results = (scores.get(field) or book.field(field)) if field else book.primary, Results()
    values = [_read(frame, name, rated, False, from_mapper=name in mappers) for name in raters]
    tables = [(rated, np.column_stack(values), np.arange(len(frame)))]
    if isinstance(rated, RubricScore) and (grades := rubrics.read_grades(frame, raters)):
        tables.insert(0, grades)
    cases, slot = frames.read_cases(frame, case), by if by in ("system", "condition") else "group"
    for each, ratings, rows in tables:
        units = frame.iloc[rows]
        groups = frames.group_by(units, {})
        if by:
            groups += (
                pairs.group_systems(units) if book.on_pairs and by == "system" else frames.group_by(units, {slot: by})
            )
        results.add(RatedField(each, Ratings.of(ratings), Design(cases[rows], seed=seed)).measure(groups))
    if failures := int(np.equal(values, FAILED).sum()):
        results.warnings.append(f"Labels that are not in the codebook were left out as failures: {failures:,}.")
    return _finish(results)


def score(
    frame: pd.DataFrame,
    labels: str,
    *,
    codebook: CodebookSource,
    ordinal: bool = False,
    field: str | None = None,
    gold: str = "gold",
    system: str | None = None,
    swapped: str | None = None,
    by: str | None = None,
    where: Mapping[str, Any] | None = None,
    contrast: tuple[str, Any, Any] | None = None,
    case: str | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """The scores that the column `labels` gives each system and condition. An off-list label is a failure.

    `where` keeps the rows with these values. `contrast` is a column and two of its values: the first less the second.
    Of pairs, `swapped` is the column of verdicts in the other order, in which A still means `system_a`.
    """
    book = frames.read_codebook(codebook, ordinal)
    pairs.check_arguments(book, system, contrast, swapped)
    frame = frame[_select(frame, book, where)]
    scored, slots, results = _choose_field(book, field), _name_systems(frame, book, system), Results()
    read = scored if scored.derived else scored.for_decisions  # the column may hold people's means
    design = Design(frames.read_cases(frame, case), seed=seed)
    failed = _find_failed(frame, book)
    labelling = Labelling(_read(frame, labels, read, failed, from_mapper=True, swapped=swapped), failed, design)
    by = None if book.on_pairs and by in ("system", "condition") else by  # their scores are always by these
    groups = frames.group_by(frame, slots) + (frames.group_by(frame, slots | {"group": by}) if by else [])
    for index, scoring in enumerate(_list_scorings(frame, book, scored, gold)):
        if isinstance(scoring, PairScoring):
            results.add(measure_pairs(scoring, labelling, groups))
            results.add(_score_verdicts(frame, book, scored, gold, labelling))
        else:
            results.add(measure_scores(scoring, labelling, groups, coverage=not index))
        if contrast:
            pairing, sides = _pair(frame, contrast, slots, case, scoring.key.given)
            results.add(measure_contrasts(scoring, labelling, pairing, sides))
            results.add(describe_pairing(pairing))
    return _finish(results)


def corrected_score(
    frame: pd.DataFrame,
    mapper: str,
    final: str = "final",
    *,
    codebook: CodebookSource,
    strata: Sequence[str],
    targeted: str | None = None,
    ordinal: bool = False,
    field: str | None = None,
    gold: str = "gold",
    system: str | None = None,
    swapped: str | None = None,
    where: Mapping[str, Any] | None = None,
    contrast: tuple[str, Any, Any] | None = None,
    case: str | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """The mapper's scores, corrected by people's labels in `final`, which is empty where no one coded.

    `strata` declares that within each system and condition, and each value of these columns, the coded rows are a
    finished simple random sample; give `[]` for no further strata. Rows that are true in `targeted` were chosen
    otherwise, and stand only for themselves, as do those that the mapper has no label for. `where` keeps the weights
    of the whole sample, which filtering the frame would not.

    All systems share a sample of pairs, so there the strata lie only within each condition. `swapped` is as in `score`.
    """
    book = frames.read_codebook(codebook, ordinal)
    pairs.check_arguments(book, system, contrast, swapped)
    within, failed = _select(frame, book, where), _find_failed(frame, book)
    scored, slots, results = _choose_field(book, field), _name_systems(frame, book, system), Corrected()
    mapped = _read(frame, mapper, scored, failed, from_mapper=True, swapped=swapped)
    finals = _read(frame, final, scored, failed, from_mapper=False)
    certain = failed | (mapped < 0) | (frames.read_flags(frame, targeted) if targeted else False)
    cells = frames.number_rows(frame, [*slots.values(), *([strata] if isinstance(strata, str) else strata)])
    groups = [group for group in frames.group_by(frame, slots) if within[group.rows].any()]
    extremes = rubrics.find_extremes(frame, scored) if isinstance(scored, RubricScore) else []
    for scoring in _list_scorings(frame, book, scored, gold, extremes):
        evidence = Evidence.gather(
            scoring.key,
            mapper=mapped,
            final=finals,
            disputed=np.zeros(len(frame), bool),
            strata=np.where(certain, CERTAIN, cells),
            drawn=(finals >= 0) & ~certain,
            cases=frames.read_cases(frame, case),
            no_response=failed,
            scored=within & scoring.key.given,
            pending=np.zeros(len(frame), bool),
        )
        if isinstance(scoring, PairScoring):
            results.extend(correct_pairs(scoring, evidence, groups, within, Remedies(pairs=True), seed=seed))
        else:
            results.extend(correct_scores(scoring, evidence, groups, within, Remedies(), seed=seed))
        if contrast:
            pairing, sides = _pair(frame, contrast, slots, case, evidence.scored)
            results.extend(correct_contrasts(scoring, evidence, pairing, sides, within, Remedies(), seed))
            results.add(describe_pairing(pairing))
    return _finish(results.mark(source=mapper))


def _choose_field(book: Codebook, key: str | None) -> Field:
    """A frame's rubric is its rows' own, so a score over the codebook's criteria is not among them."""
    fields = {each.key: each for each in list_scored(book) if book.rubric or not is_composite(each)}
    if key is not None and key not in fields:
        raise Refusal(f"No field {key!r} has scores here. {suggest(key, fields)}")
    return book.primary if key is None else fields[key]


def _read(
    frame: pd.DataFrame,
    column: str,
    field: Field,
    failed: Bools | bool,
    *,
    from_mapper: bool,
    swapped: str | None = None,
) -> NDArray[Any]:
    if isinstance(field, RubricScore):
        values = rubrics.read_scores(frame, column, field, from_mapper=from_mapper)
    else:
        values = frames.read_labels(frame, column, field, from_mapper=from_mapper)
    if swapped:
        values = pairs.join_verdicts(values, frames.read_labels(frame, swapped, field, from_mapper=from_mapper))
    return np.where(failed, field.no_answer, values)


def _score_verdicts(frame: pd.DataFrame, book: Codebook, field: Field, gold: str, labelling: Labelling) -> Results:
    if field is not book.primary or (gold == "gold" and gold not in frame):
        return Results()
    key = frames.read_gold(frame, gold, as_choice(field)).keep(~labelling.no_response)
    return measure_verdicts(field, key, labelling)


def _list_scorings(
    frame: pd.DataFrame, book: Codebook, field: Field, gold: str, extremes: Sequence[Floats] = ()
) -> list[Scoring]:
    """The column of gold may be missing only where something needs none, and it was not named."""
    if book.on_pairs:
        return [pairs.read_scoring(frame, field)]
    key = AnswerKey.of(np.zeros((1, 1), bool), np.zeros(len(frame), np.int64))
    if define_against_gold(book, field) and (gold in frame or gold != "gold" or not define_without_gold(book, field)):
        key = frames.read_gold(frame, gold, as_choice(field))
    details = rubrics.describe(frame) if isinstance(field, RubricScore) and "rubric" in frame else {}
    return list_scorings(book, field, key, np.ones(len(frame), bool), extremes, **details)


def _match(frame: pd.DataFrame, column: str, value: Any) -> Bools:
    texts = frames.read_texts(frame, column)
    if (found := find_spelling(frames.spell(value), known := list(dict.fromkeys(texts)))) is None:
        raise Refusal(f"No row has {column} = {value!r}. {suggest(str(value), known)}")
    return np.array([text == found for text in texts])


def _select(frame: pd.DataFrame, book: Codebook, where: Mapping[str, Any] | None) -> Bools:
    within = np.ones(len(_find_failed(frame, book)), bool)
    for column, value in frames.read_where(where).items():
        if book.on_pairs and column == "system":  # on either side
            either = pd.DataFrame({column: [name for side in pairs.read_names(frame) for name in side]})
            within &= _match(either, column, value).reshape(2, -1).any(axis=0)
        else:
            within &= _match(frame, column, value)
    if not within.any():
        raise Refusal("No row has all the values in `where`. Leave one out.")
    return within


def _pair(
    frame: pd.DataFrame, contrast: tuple[str, Any, Any], slots: dict[str, str], case: str | None, scored: Bools
) -> tuple[Pairing, list[Group]]:
    """With a group for each system, and then for all of them. Conditions are never pooled."""
    column, *names = frames.read_contrast(contrast)
    if column == slots.get("system") or names[0] == names[1]:
        raise Refusal("A contrast is between two different values of a column other than the systems'.")
    first, second = (_match(frame, column, name) & scored for name in names)
    apart = {slot: name for slot, name in slots.items() if name != column}
    sides, systems = np.select([first, second], [0, 1], MISSING), frames.number_rows(frame, list(apart.values()))
    items = frames.read_cases(frame, "item" if "item" in frame else case)
    pairing = Pairing.of((names[0], names[1]), sides, systems, items, frames.read_cases(frame, case))
    if (pairing.sides < 0).all():
        raise Refusal(f"No system has rows to score under both {names[0]!r} and {names[1]!r}.")
    pooled = (
        frames.group_by(frame, {s: name for s, name in apart.items() if s != "system"}) if "system" in apart else []
    )
    paired = np.isin(systems, systems[pairing.sides >= 0])
    groups = [group.keep(paired) for group in frames.group_by(frame, apart) + pooled]
    return pairing, [group for group in groups if len(group.rows)]


def _find_failed(frame: pd.DataFrame, book: Codebook) -> Bools:
    if not len(frame):
        raise Refusal("The data frame has no rows.")
    if book.on_pairs:
        return np.asarray(pairs.read_failures(frame).any(axis=1))
    return frames.read_flags(frame, "generation_failed") if "generation_failed" in frame else np.zeros(len(frame), bool)


def _name_systems(frame: pd.DataFrame, book: Codebook, system: str | None) -> dict[str, str]:
    """A `system` or `condition` column is used without being named, so that systems are never pooled by accident."""
    slots = ("condition",) if book.on_pairs else ("system", "condition")
    return {slot: slot for slot in slots if slot in frame} | ({"system": system} if system else {})


def _finish(results: Results) -> pd.DataFrame:
    cautions = dict.fromkeys(results.warnings + warn_few_cases(results.rows))
    return frames.to_frame(results.as_dict()["rows"], list(map(str, cautions)))
