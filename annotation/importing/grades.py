"""Grades of an item's own criteria: a cell that lists them, and the check that they are of that item's rubric."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from annotation.codebook.rubric import MOST_CRITERIA, Criterion, name_criterion
from annotation.errors import Refusal
from annotation.importing.draft import UNSTATED, DraftAnswer, DraftItem, DraftRater, list_words
from annotation.importing.findings import Findings
from annotation.models import Decision, Rating
from annotation.tables import Cell
from annotation.tables.nested import parse_nested
from annotation.text import count_of

_GRADE, _REASON = "criteria_met", "explanation"
_POSITIONS = {name_criterion(position): position for position in range(1, MOST_CRITERIA + 1)}


class GradeList(NamedTuple):
    cells: dict[str, Cell]
    """By field key."""
    marks: tuple[int, ...]
    note: str


def mark_criterion(text: object) -> int:
    """Enough to know a criterion again; 0 for one whose text is not given."""
    return hash(list_words(text)) if isinstance(text, str) and text != UNSTATED else 0


def mark_rubric(rubric: list[Criterion]) -> tuple[int, ...]:
    return tuple(mark_criterion(each["criterion"]) for each in rubric)


def has_grades(cell: Cell) -> bool:
    listed = parse_nested(cell)
    return isinstance(listed, list) and any(isinstance(each, dict) and _GRADE in each for each in listed)


def read_grades(listed: list[Cell]) -> GradeList | None:
    """Plain grades in the rubric's order, or criteria that each have theirs. None for a rubric that is ungraded."""
    if all(isinstance(each, dict) and _GRADE not in each for each in listed):
        return None
    if len(listed) > MOST_CRITERIA:
        raise Refusal(f"this lists {len(listed):,} grades, and a rubric has at most {MOST_CRITERIA} criteria.")
    records = [each if isinstance(each, dict) else {_GRADE: each} for each in listed]
    reasons = ((position, each.get(_REASON)) for position, each in enumerate(records, 1))
    return GradeList(
        {key: each.get(_GRADE) for key, each in zip(_POSITIONS, records, strict=False)},
        tuple(mark_criterion(each.get("criterion")) for each in records),
        "\n".join(f"{position}. {reason.strip()}" for position, reason in reasons if reason and type(reason) is str),
    )


def check_grades(raters: Iterable[DraftRater], findings: Findings) -> None:
    """Once each item's rubric is known. Grades go by position, so a list that is out of step would be misread."""
    for rater in raters:
        for response, answer, place in zip(rater.responses, rater.answers, rater.places, strict=True):
            if response.item.marks and (fault := _find_fault(answer, response.item)):
                findings.add_problem(fault, place, rater.role)


def check_stored_grades(items: dict[int, DraftItem], findings: Findings) -> None:
    """For items, by id, that get their first rubric. Grades that were imported before it could not be checked then."""
    graded: dict[int, set[str]] = defaultdict(set)
    for pk, values in Rating.objects.filter(response__item__in=items).values_list("response__item", "values"):
        graded[pk].update(key for key, code in (values or {}).items() if code)
    for pk, key in Decision.objects.filter(response__item__in=items).values_list("response__item", "field"):
        graded[pk].add(key)
    for pk, item in items.items():
        if surplus := _find_surplus(sorted(graded[pk]), item):
            findings.add_problem(
                f"{findings.name_item(item.key)} already has a grade of {surplus}, and this rubric has "
                f"{_count_criteria(item)}. Give the rubric that was graded, or undo the import of those grades.",
                item.place,
                "rubric",
            )


def _count_criteria(item: DraftItem) -> str:
    return f"{len(item.marks)} {'criterion' if len(item.marks) == 1 else 'criteria'}"


def _find_surplus(keys: Iterable[str], item: DraftItem) -> str | None:
    return next((key for key in keys if _POSITIONS.get(key, 0) > len(item.marks)), None)


def _find_fault(answer: DraftAnswer, item: DraftItem) -> str | None:
    size = f"the item's rubric has {_count_criteria(item)}"
    if answer.marks and len(answer.marks) != len(item.marks):
        return f"this lists {count_of(len(answer.marks), 'grade')}, and {size}. Give one for each, or null for none."
    for position, marks in enumerate(zip(answer.marks, item.marks, strict=False), 1):
        if all(marks) and marks[0] != marks[1]:
            return f"grade {position} is of another criterion than the item's rubric has there. Keep its order."
    if surplus := _find_surplus((key for key, _ in answer.values), item):
        return f"this grades {surplus}, and {size}. Leave that cell empty."
    return None
