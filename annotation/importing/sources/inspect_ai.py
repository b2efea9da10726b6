"""Reads an Inspect AI log, one JSON object or a zip of them: a sample and epoch a row, and a column for each scorer."""

import math
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from io import TextIOWrapper
from lzma import LZMAError
from typing import Any

from annotation.errors import Refusal
from annotation.importing.sources.inspect_records import EvalHeader, EvalSample, EvalScore, GraderReply
from annotation.importing.sources.tool_file import ToolFile
from annotation.messages import Message, Option
from annotation.reasoning import REASONING
from annotation.tables.cells import Remarks, repair_text, spell_scalar
from annotation.tables.json_stream import JsonStream
from annotation.tables.reading import Record
from annotation.tables.source import Source, check_unpacked_size
from annotation.text import hash_json

# Inspect compresses with Zstandard.
if sys.version_info >= (3, 14):
    import zipfile

    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError, zipfile

# A run that has not finished has only the second.
_HEADERS = ("header.json", "_journal/start.json")
_DAMAGE = (zipfile.BadZipFile, ZstdError, zlib.error, LZMAError, EOFError, OSError, RuntimeError, ValueError)
# No codebook has this label, so it is recorded as the mapper's failure.
NO_GRADE = "The grader gave no grade."
_DOUBTS = {
    "max_tokens": "a reply was cut off at the token limit, and kept as far as it went.",
    "unknown": "Inspect does not know why a reply stopped, so it may be incomplete. It was kept.",
}
_LONGEST_PANEL = 100  # a rater's name has 150 characters at most


class InspectFile(ToolFile):
    tool = "Inspect"

    def __init__(self, name: str, header: Any, read_samples: Callable[[], Iterator[Any]]) -> None:
        self._read_samples, self._header = read_samples, self._check(EvalHeader, header, name)
        self._panels = self._header.eval.list_panels()
        super().__init__(name, "sample")
        for rater in self.raters.values():
            if (members := self._panels.get(next(iter(rater.columns)))) is not None:
                rater.grader = _name_panel(members)
            # NAME@20240620 would mean a mapper's version.
            rater.grader = re.sub(r"@(?=\d{7,}$)", "-", rater.grader)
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
            cells |= {REASONING: reasoning} if (reasoning := sample.reasoning) else {}
            if not error and sample.response and (reason := sample.stop_reason) in _DOUBTS:
                remarks.add(f"{_DOUBTS[reason]} Its attribute stop_reason is {reason!r}.", line)
                cells["stop_reason"] = reason
            cells |= {"choices": sample.choices} if sample.choices else {}
            cells |= {f"metadata.{key}": value for key, value in (sample.metadata or {}).items()}
            yield line, cells | ({} if error else self._read_scores(sample))

    def _find_error(self, sample: EvalSample, line: int, remarks: Remarks) -> str | None:
        if not sample.error:
            return sample.failure
        scoring_began = any(event.type in ("scorers", "scorer") for event in sample.events)
        if scoring_began and sample.response and not self._header.eval.config.score_on_error:
            if failure := sample.failure:
                return failure
            remarks.add("a scorer stopped with an error, so the response was kept without its score.", line)
            return None
        return sample.error.message or "The sample ended in an error."

    def _read_scores(self, sample: EvalSample) -> dict[str, Any]:
        cells: dict[str, Any] = {}
        for scorer, score in (sample.scores or {}).items():
            unscored = score.value is None or (isinstance(score.value, float) and math.isnan(score.value))
            cells[column := f"score.{scorer}"] = NO_GRADE if unscored else score.value
            replies = sample.list_replies(scorer)
            graded = scorer.startswith("model_graded") or "grading" in (score.metadata or {})
            if len(score.votes) > 1 or (graded and _is_combined(score, replies)):
                self._panels.setdefault(scorer, set())
            if scorer in self._panels:
                self._panels[scorer].update(reply.model for reply in replies)
            if not (graded or self._panels.get(scorer)):
                continue
            rater = self._find_rater("mapper", scorer)
            rater.columns[scorer], rater.grades = column, rater.grades or set()
            rater.grader = rater.grader or score.grader
            cells[rater.note] = sample.resolve(score.explanation) or _describe_votes(score, replies)
            # Earlier versions of Inspect record a reply that holds no grade as incorrect.
            if (score.explanation or "").startswith("Grade not found in model output"):
                cells[column] = NO_GRADE
            if cells[column] != NO_GRADE and len(rater.grades) < 1000:
                rater.grades.add(spell_scalar(score.value)[:200])
        return cells


def _is_combined(score: EvalScore, replies: list[GraderReply]) -> bool:
    """For a panel inside a custom scorer. Combined scores keep an explanation only if all members gave the same."""
    return len(replies) > 1 and (not score.explanation or len({reply.text for reply in replies}) == 1)


def _describe_votes(score: EvalScore, replies: list[GraderReply]) -> str:
    votes = ", ".join("none" if vote is None else spell_scalar(vote) for vote in score.votes)
    return "\n\n".join([f"Votes: {votes}"] * bool(votes) + [f"{model}: {text}" for model, text in replies])


def _name_panel(members: set[str]) -> str:
    models = repair_text("+".join(sorted(members)))
    if len(models) > _LONGEST_PANEL or "," in models:
        models = f"{len(members)}-models-{hash_json(models)[:8]}"
    return f"panel:{models}" if models else "panel"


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
        yield from values.read_items_at(["samples"])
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
