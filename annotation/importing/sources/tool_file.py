"""A table that knows which columns are whose labels, and how those are matched to the codebook's fields."""

from dataclasses import dataclass, field
from typing import TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from annotation.codebook import Codebook
from annotation.errors import Refusal
from annotation.messages import Message, Option
from annotation.tables import fold_name
from annotation.tables.cells import repair_text
from annotation.tables.reading import RecordFile

_VERDICTS = {"C", "P", "I", "N"}


class ToolRecord(BaseModel):
    """The part that is read of something a tool wrote."""

    model_config = ConfigDict(defer_build=True)  # or every command would start slower


Shape = TypeVar("Shape", bound=ToolRecord)


@dataclass
class RaterColumns:
    kind: str
    """coder, mapper or decision."""
    name: str
    columns: dict[str, str] = field(default_factory=dict)
    """A column by the tool's name for the question that it answers."""
    grades: set[str] | None = None
    """The values given, where the tool chose their meaning and not the study."""
    grader: str = ""
    """The model behind the name."""

    @property
    def title(self) -> str:
        """Names the grader, so that two models' grades never pass for one mapper's."""
        return f"{self.name}:{self.grader}" if self.grader else self.name

    @property
    def note(self) -> str:
        return f"{self.name} (note)"


class ToolFile(RecordFile):
    tool = ""

    def __init__(self, name: str, unit: str) -> None:
        self.raters: dict[tuple[str, str], RaterColumns] = {}
        super().__init__(name, unit)

    def _find_rater(self, kind: str, name: str) -> RaterColumns:
        return self.raters.setdefault((kind, name), RaterColumns(kind, repair_text(name)))

    def _check(self, shape: type[Shape], value: object, where: str) -> Shape:
        try:
            return shape.model_validate(value)
        except ValidationError as error:
            fault = error.errors()[0]
            path = (
                repair_text(".".join(str(step) for step in fault["loc"] if step not in ("int", "str")))[:80] or "this"
            )
            cause = "is missing" if fault["type"] == "missing" else f"is not as {self.tool} writes it"
            raise Refusal(f"{where}: {path!r} {cause}. Save the file from {self.tool} again.") from error


def match_fields(rater: RaterColumns, codebook: Codebook, file: str, notices: list[str]) -> dict[str, str]:
    """The rater's column for each field's key."""
    if rater.grades is not None:
        return _match_grades(rater, rater.grades, codebook, file, notices)
    keys = {fold_name(field.key): field.key for field in codebook.fields}
    matched = {keys[fold_name(name)]: column for name, column in rater.columns.items() if fold_name(name) in keys}
    for name in rater.columns:
        notice = f"{file}: no field is named like the control {name[:80]!r}, so its answers are kept as attributes."
        if fold_name(name) not in keys and notice not in notices:
            notices.append(notice)
    return matched


def match_lone_control(raters: list[RaterColumns], codebook: Codebook, file: str) -> str | None:
    """The file's only control, if no field is named like it. It then answers the primary field."""
    controls = sorted({name for rater in raters if rater.grades is None for name in rater.columns})
    if not controls or {*map(fold_name, controls)} & {fold_name(field.key) for field in codebook.fields}:
        return None
    if len(controls) > 1:
        example = next(column for rater in raters for column in rater.columns.values())
        raise Refusal(
            f"{file}: none of its controls ({', '.join(map(repr, controls[:10]))}) is named like a field of the "
            "codebook. ",
            Option(
                "Name each rater's column, as in --coder NAME=",
                "Under Columns, choose “One coder’s labels” for each, such as ",
            ),
            f"{example}, or give the fields those keys.",
        )
    return controls[0]


def _match_grades(
    rater: RaterColumns, grades: set[str], codebook: Codebook, file: str, notices: list[str]
) -> dict[str, str]:
    # C says "correct". On a scale from A to D it would pass for a label, but such a scale has no I.
    needed = {"C", "I"} if {grade.upper() for grade in grades} <= _VERDICTS else grades
    fitting = [field.key for field in codebook.fields if all(map(field.match, needed))]
    named = [key for key in fitting if fold_name(key) == fold_name(rater.name)]
    [column] = rater.columns.values()
    if named or len(fitting) == 1 or codebook.primary.key in fitting:
        return {(named or fitting)[0]: column}
    by_hand = Option(
        f'give --mapper NAME={column} with --label "SPELLING=CODE"',
        f"set {column} to “One mapper’s labels”, with “Label spellings”",
    )
    cause = (
        f"{file}: the grades of {rater.name!r} are kept as attributes. They need one field with the labels "
        f"{', '.join(map(repr, sorted(needed)[:10]))} (in Inspect, C is correct, P partly correct and I incorrect)."
    )
    notices.append(Message(cause, " Add such a field, or ", by_hand, "."))
    return {}
