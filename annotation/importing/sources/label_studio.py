"""Reads Label Studio's JSON export: one task a row, with columns for each annotator and model version."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from pydantic import Field

from annotation.errors import Refusal
from annotation.importing.sources.tool_file import RaterColumns, ToolFile, ToolRecord
from annotation.tables import fold_name
from annotation.tables.cells import Remarks, repair_text
from annotation.tables.formats.json_records import JsonFile
from annotation.tables.reading import Record

_GROUND_TRUTH = "ground truth"
_ONLY_IDS = (
    "the export holds only the predictions' ids, so they were left out. "
    "To have them, export a snapshot with predictions in full."
)


class ControlResult(ToolRecord):
    from_name: str = ""
    value: dict[str, Any] = {}

    @property
    def kind(self) -> str:
        """Empty for a span or a region, which is not about the whole task."""
        is_part = "start" in self.value or "x" in self.value
        return next(
            (kind for kind in ("choices", "rating", "number", "text") if kind in self.value and not is_part), ""
        )


class Annotator(ToolRecord):
    id: int | None = None
    email: str = ""


class TaskWork(ToolRecord):
    result: list[ControlResult] | None
    created_at: datetime | None = None
    updated_at: datetime | None = None

    @property
    def moment(self) -> datetime:
        moment = self.updated_at or self.created_at or datetime.min
        return moment.replace(tzinfo=moment.tzinfo or UTC)


class Annotation(TaskWork):
    completed_by: int | str | Annotator | None = Field(None, union_mode="left_to_right")
    was_cancelled: bool = False
    ground_truth: bool = False


class Prediction(TaskWork):
    model_version: str | None = None


class LabelingTask(ToolRecord):
    id: int | None = None
    data: dict[str, Any]
    annotations: list[Annotation] | None = None
    predictions: list[Prediction | str] | None = None


def is_task(record: dict[str, Any]) -> bool:
    """Whether Label Studio wrote this record."""
    lists = [works for key in ("annotations", "predictions") if isinstance(works := record.get(key), list)]
    works = [work for works in lists for work in works]
    has_results = any(isinstance(work, dict) and "result" in work for work in works)
    return isinstance(record.get("data"), dict) and (has_results or len(lists) == 2 or (bool(lists) and not works))


class LabelStudioFile(ToolFile):
    tool = "Label Studio"

    def __init__(self, tasks: JsonFile) -> None:
        self._tasks = tasks
        self._addresses: dict[str, str] = {}
        # The tasks' own ids must never fill gaps among the ids in their data.
        given = (task.get("data") for _, task in tasks.read_records(Remarks()))
        keys = {key for data in given if isinstance(data, dict) for key in data}
        self._id = "Label Studio task" if "id" in map(fold_name, keys) else "id"
        super().__init__(tasks.name, tasks.unit)
        people = "".join(f" {name} is {address[:80]!r}." for name, address in sorted(self._addresses.items())[:20])
        self.notices += [*tasks.notices, repair_text(f"{self.name}: read as a Label Studio export.{people}")]

    def read_records(self, remarks: Remarks) -> Iterator[Record]:
        for line, record in self._tasks.read_records(remarks):
            task = self._check(LabelingTask, record, self.where(line))
            labels: dict[str, Any] = {}
            for (kind, name), work in self._pick_latest(task, line, remarks).items():
                labels |= self._read_results(self._find_rater(kind, name), work, line, remarks)
            if clash := labels.keys() & task.data.keys():
                raise Refusal(
                    f"{self.where(line)}: the data's key {min(clash)!r} also names a rater's column. Rename it."
                )
            yield line, {self._id: task.id, **task.data, **labels}

    def _pick_latest(self, task: LabelingTask, line: int, remarks: Remarks) -> dict[tuple[str, str], TaskWork]:
        given: list[tuple[str, str, TaskWork]] = []
        for annotation in task.annotations or []:
            if annotation.was_cancelled:
                remarks.add("a skipped task's annotation counts as no rating.", line)
                continue
            given.append(("coder", self._name_annotator(annotation.completed_by, line), annotation))
            if annotation.ground_truth:
                given.append(("decision", _GROUND_TRUTH, annotation))
        for prediction in task.predictions or []:
            if isinstance(prediction, str):
                remarks.add(_ONLY_IDS, line)
            else:
                version = (prediction.model_version or "").replace(",", " ").strip()
                given.append(("mapper", version or "prediction", prediction))
        latest = {(kind, name): work for kind, name, work in sorted(given, key=lambda one: one[2].moment)}
        if len(latest) < len(given):
            remarks.add("one rater labelled the task more than once, so the latest labels were taken.", line)
        return latest

    def _name_annotator(self, who: int | str | Annotator | None, line: int) -> str:
        """By number, which every export has, so that two exports never make two coders of one person."""
        if isinstance(who, Annotator):
            if who.id and who.email:
                self._addresses[f"annotator-{who.id}"] = who.email
            who = who.id or who.email
        if not who:
            raise Refusal(f"{self.where(line)}: an annotation does not say who made it. Fill in its completed_by.")
        return f"annotator-{who}" if isinstance(who, int) else who

    def _read_results(self, rater: RaterColumns, work: TaskWork, line: int, remarks: Remarks) -> dict[str, Any]:
        chosen: dict[str, list[Any]] = {}
        notes = []
        for result in work.result or []:
            value = result.value.get(result.kind)
            values = [] if value is None else value if isinstance(value, list) else [value]
            if result.kind == "text":
                notes += [text for text in values if isinstance(text, str)]
            elif result.kind:
                chosen.setdefault(repair_text(result.from_name), []).extend(values)
            else:
                remarks.add("a result that is not a choice, rating or number for the whole task was left out.", line)
        # Several choices stay a list, which is no label.
        cells = {
            rater.columns.setdefault(control, f"{rater.name}.{control}"): values[0] if len(values) == 1 else values
            for control, values in chosen.items()
            if values
        }
        return cells | ({rater.note: "\n".join(notes)} if notes else {})
