"""Reads an Inspect AI log, one JSON object or a zip of them: a sample and epoch a row, and a column for each scorer."""

import math
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from io import TextIOWrapper
from lzma import LZMAError
from typing import Any

from pydantic import Field

from annotation.errors import Refusal
from annotation.importing.sources.tool_file import ToolFile, ToolRecord
from annotation.messages import Message, Option
from annotation.tables.cells import Remarks, repair_text, spell_scalar
from annotation.tables.json_stream import JsonStream
from annotation.tables.reading import Record
from annotation.tables.source import Source, check_unpacked_size

# Inspect compresses with Zstandard.
if sys.version_info >= (3, 14):
    import zipfile

    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError, zipfile

# A run that has not finished has only the second.
_HEADERS = ("header.json", "_journal/start.json")
_DAMAGE = (zipfile.BadZipFile, ZstdError, zlib.error, LZMAError, EOFError, OSError, RuntimeError, ValueError)
_ATTACHMENT = "attachment://"
# No codebook has this label, so it is recorded as the mapper's failure.
NO_GRADE = "The grader gave no grade."


class EvalConfig(ToolRecord):
    score_on_error: bool | None = None


class EvalSpec(ToolRecord):
    task: str
    model: str
    config: EvalConfig = Field(default_factory=EvalConfig)


class EvalHeader(ToolRecord):
    status: str = "started"
    eval: EvalSpec


class ChatContent(ToolRecord):
    type: str
    text: str | None = None


class ChatMessage(ToolRecord):
    role: str
    content: str | list[ChatContent]


class ChatChoice(ToolRecord):
    message: ChatMessage


class ModelOutput(ToolRecord):
    choices: list[ChatChoice] = []
    completion: str | None = None
    error: str | None = None


class EvalScore(ToolRecord):
    value: Any = None
    explanation: str | None = None
    metadata: dict[str, Any] | None = None

    @property
    def grader(self) -> str:
        match self.metadata:
            case {"grading": [*_, {"model": str(model)}]}:
                return repair_text(model)
        return ""


class EvalError(ToolRecord):
    message: str


class EvalEvent(ToolRecord):
    type: Any = None


class EvalSample(ToolRecord):
    id: str
    epoch: int
    input: str | list[ChatMessage]
    choices: list[str] | None = None
    target: Any = None
    output: ModelOutput = Field(default_factory=ModelOutput)
    scores: dict[str, EvalScore] | None = None
    metadata: dict[str, Any] | None = None
    error: EvalError | None = None
    invalidation: Any = None
    events: list[EvalEvent] = []
    attachments: dict[str, str] = {}

    def resolve(self, text: str | None) -> str | None:
        """Long texts are stored once, and referred to."""
        if text and text.startswith(_ATTACHMENT):
            return self.attachments.get(text.removeprefix(_ATTACHMENT), text)
        return text

    def list_parts(self, message: ChatMessage) -> list[dict[str, str | None]]:
        parts = (
            [ChatContent(type="text", text=message.content)] if isinstance(message.content, str) else message.content
        )
        return [{"text": self.resolve(part.text)} for part in parts if part.type != "reasoning"]

    @property
    def prompt(self) -> object:
        if isinstance(self.input, str):
            return [self.resolve(self.input)]
        return [{"role": message.role, "content": self.list_parts(message)} for message in self.input]

    @property
    def response(self) -> str:
        parts = [part for choice in self.output.choices[:1] for part in self.list_parts(choice.message)]
        return self.resolve(self.output.completion) or "\n".join(filter(None, (part["text"] for part in parts)))


class InspectFile(ToolFile):
    tool = "Inspect"

    def __init__(self, name: str, header: Any, read_samples: Callable[[], Iterator[Any]]) -> None:
        self._read_samples, self._header = read_samples, self._check(EvalHeader, header, name)
        super().__init__(name, "sample")
        if not self.columns:
            raise Refusal(f"{name} is an Inspect log with no samples. Run the evaluation again, with samples logged.")
        as_gold = Option("with --column gold=target", "if you set the column target to “Gold label”")
        self.notices.append(Message(f"{name}: read as an Inspect log. Its targets are gold only ", as_gold, "."))
        if (status := self._header.status) != "success":
            self.notices.append(f"{name}: the run's status is {status[:40]!r}, so samples may be missing.")

    def read_records(self, remarks: Remarks) -> Iterator[Record]:
        for line, record in enumerate(self._read_samples(), 1):
            sample = self._check(EvalSample, record, self.where(line))
            if sample.invalidation:
                remarks.add("a sample that was marked invalid was left out.", line)
                continue
            error = self._find_error(sample, line, remarks)
            cells = {
                "item": sample.id,
                "task": self._header.eval.task,
                "prompt": sample.prompt,
                "target": sample.target,
                "system": self._header.eval.model,
                "repeat": sample.epoch,
                "response": None if error else sample.response,
                "generation_failed": bool(error),
                "error_message": error,
            }
            cells |= {"choices": sample.choices} if sample.choices else {}
            cells |= {f"metadata.{key}": value for key, value in (sample.metadata or {}).items()}
            yield line, cells | ({} if error else self._read_scores(sample))

    def _find_error(self, sample: EvalSample, line: int, remarks: Remarks) -> str | None:
        if not sample.error:
            return sample.output.error
        scoring_began = any(event.type in ("scorers", "scorer") for event in sample.events)
        if scoring_began and sample.response and not self._header.eval.config.score_on_error:
            remarks.add("a scorer stopped with an error, so the response was kept without its score.", line)
            return None
        return sample.error.message or "The sample ended in an error."

    def _read_scores(self, sample: EvalSample) -> dict[str, Any]:
        cells: dict[str, Any] = {}
        for scorer, score in (sample.scores or {}).items():
            unscored = score.value is None or (isinstance(score.value, float) and math.isnan(score.value))
            cells[column := f"score.{scorer}"] = NO_GRADE if unscored else score.value
            if not (scorer.startswith("model_graded") or "grading" in (score.metadata or {})):
                continue
            rater = self._find_rater("mapper", scorer)
            rater.columns[scorer], rater.grades = column, rater.grades or set()
            rater.grader = rater.grader or score.grader
            cells[rater.note] = sample.resolve(score.explanation)
            # Earlier versions of Inspect record a reply that holds no grade as incorrect.
            if (score.explanation or "").startswith("Grade not found in model output"):
                cells[column] = NO_GRADE
            if cells[column] != NO_GRADE and len(rater.grades) < 1000:
                rater.grades.add(spell_scalar(score.value)[:200])
        return cells


def open_json_log(source: Source) -> InspectFile | None:
    header: dict[str, Any] = {}
    with source.text.open(newline=None) as stream, suppress(Refusal):  # reported by whichever reader takes the file
        values = JsonStream(stream, source.name)
        for key in values.read_keys():
            if key in ("status", "eval"):
                header[key] = values.read_value()
            else:
                values.skip_value()
            if len(header) == 2:
                break
    if not (isinstance(run := header.get("eval"), dict) and {"task", "model", "dataset"} <= run.keys()):
        return None
    return InspectFile(source.name, header, lambda: _read_json_samples(source))


def _read_json_samples(source: Source) -> Iterator[Any]:
    with source.text.open(newline=None) as stream:
        values = JsonStream(stream, source.name)
        for key in values.read_keys():
            if key == "samples" and values.peek() == "[":
                yield from values.read_items()
            else:
                values.skip_value()
        if values.peek():
            raise Refusal(f"{source.name}, line {values.line}: more follows the end of the log. Keep one log a file.")


def open_zip_log(source: Source) -> InspectFile | None:
    if not (start := source.read_start(100)).startswith(b"PK\x03\x04"):
        return None
    # Its first member gives away even a log that is cut off.
    if _HEADERS[1].encode() not in start:
        try:
            with _open_archive(source) as archive:
                if not set(_HEADERS) & set(archive.namelist()):
                    return None
        except Refusal:
            return None
    with _open_archive(source) as archive:
        check_unpacked_size(sum(member.file_size for member in archive.infolist()), source.size, source.name)
        if not (member := next((name for name in _HEADERS if name in archive.namelist()), None)):
            return None
        header = _read_member(archive, member, source.name)
    return InspectFile(source.name, header, lambda: _read_zip_samples(source))


def _read_zip_samples(source: Source) -> Iterator[Any]:
    with _open_archive(source) as archive:
        # A sample that was run again is in the archive twice, and its name leads to the later one.
        for member in sorted(set(archive.namelist())):
            if member.startswith("samples/") and member.endswith(".json"):
                yield _read_member(archive, member, source.name)


@contextmanager
def _open_archive(source: Source) -> Iterator[zipfile.ZipFile]:
    with source.open() as stream:
        try:
            with zipfile.ZipFile(stream) as archive:
                yield archive
        except _DAMAGE as error:
            raise Refusal(f"{source.name} is a damaged or cut-off Inspect log. Copy it again.") from error


def _read_member(archive: zipfile.ZipFile, member: str, name: str) -> Any:
    with archive.open(member) as raw, TextIOWrapper(raw, "utf-8", "surrogatepass") as stream:
        values = JsonStream(stream, f"{name}, {member[:80]!r}")
        values.peek()
        value = values.read_value()
        values.peek()  # the checksum is tested at the end
        return value
