"""A rubric's score from a data frame, whose column `rubric` has each row's criteria."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from adjudica._notebook import frames
from annotation.codebook import MET, NO_ANSWER, Field, RubricScore
from annotation.codebook.rubric import list_criterion_fields, read_rubric
from annotation.errors import Refusal
from annotation.matching import read_number
from annotation.tables.nested import parse_nested
from scoring.figures.definitions import describe_rubric
from scoring.stats.arrays import FAILED, MISSING, Floats, Ints


def read_points(frame: pd.DataFrame) -> list[Floats]:
    """Each row's, as shares of its positive points."""
    shares = []
    for row, cell in enumerate(frames.read_cells(frame, "rubric")):
        try:
            points = np.array([each["points"] for each in read_rubric(_read_list(cell))], float)
        except Refusal as refusal:
            raise Refusal(f"In the column 'rubric', at index {frame.index[row]}: ", refusal.message) from None
        shares.append(points / points[points > 0].sum())
    return shares


def describe(frame: pd.DataFrame) -> dict[str, Any]:
    points = read_points(frame)
    return describe_rubric(np.arange(len(frame)).repeat(list(map(len, points))), np.concatenate(points))


def find_extremes(frame: pd.DataFrame, field: RubricScore) -> list[Floats]:
    """The least and the greatest value that each row could have."""
    lowest = np.array([points[points < 0].sum() for points in read_points(frame)])
    return [lowest - field.span[0], np.full(len(frame), field.span[1] - field.span[0])]


def read_scores(frame: pd.DataFrame, column: str, field: RubricScore, *, from_mapper: bool) -> Floats:
    """A cell is the score, or else a grade for each criterion in order."""
    cells = list(map(_read_list, frames.read_cells(frame, column)))
    points = read_points(frame) if any(map(frames.is_list, cells)) else []
    values = np.full(len(cells), float(MISSING))
    for row, cell in enumerate(cells):
        text = frames.spell(cell)
        score = _add_up(cell, points[row]) if frames.is_list(cell) else read_number(text)
        if score is not None and field.span[0] <= score <= field.span[1]:
            values[row] = score - field.span[0]
        elif field.for_decisions.match(text) == NO_ANSWER:
            values[row] = field.no_answer
        elif text and from_mapper:
            values[row] = FAILED
        elif text:
            what = "a score of at most 1, nor a true or false for each criterion"
            raise Refusal(f"In the column {column!r}, at index {frame.index[row]}, {text[:80]!r} is neither {what}.")
    return values


def read_grades(frame: pd.DataFrame, columns: Sequence[str]) -> tuple[Field, Ints, Ints] | None:
    """All criteria as one field, a line of its values for each criterion of each row, and those rows."""
    cells = [list(map(_read_list, frames.read_cells(frame, column))) for column in columns]
    if not any(frames.is_list(cell) for own in cells for cell in own):
        return None
    field, sizes = list_criterion_fields()[0].model_copy(update={"key": "criteria"}), list(map(len, read_points(frame)))

    def encode(cell: Any, size: int) -> list[int | None]:
        grades = cell if frames.is_list(cell) and len(cell) == size else [None] * size
        return [field.encode(code) if (code := field.match(frames.spell(each))) else MISSING for each in grades]

    values = [np.concatenate([encode(cell, size) for cell, size in zip(own, sizes, strict=True)]) for own in cells]
    return field, np.column_stack(values), np.arange(len(frame)).repeat(sizes)


def _read_list(cell: Any) -> Any:
    return list(cell) if frames.is_list(cell) else parse_nested(cell)


def _add_up(grades: list[Any], points: Floats) -> float | None:
    codes = [list_criterion_fields()[0].match(frames.spell(grade)) for grade in grades]
    return min(float(points[np.array(codes) == MET].sum()), 1) if len(codes) == len(points) and all(codes) else None
