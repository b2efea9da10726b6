"""Reads an agent's trials, from a job's folder or its zip: each one's report, verdict, tool calls and grades."""

import json
import math
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from annotation.errors import Refusal
from annotation.tables import limits
from annotation.tables.cells import repair_text, spell_scalar
from annotation.tables.source import check_unpacked_size

_PROCESS, _REPORT, _RUBRICS = "verifier/process.json", "verifier/report.md", "verifier/rubrics.json"
_MEMBER = re.compile(r"((?:.*/)?[^/]+__[^/]+)/(?:config\.json|result\.json|verifier/.*|agent/.*)")
_UNREADABLE = (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error)


@dataclass(frozen=True)
class TrialFolder:
    name: str
    job: str
    open_file: Callable[[str], IO[bytes]]

    def refuse(self, file: str, cause: str) -> Refusal:
        return Refusal(
            f"{self.job}: {self.name}/{file} {cause}. Copy the trial again, or move it out of the job.\n"
            "Nothing was imported."
        )

    def read_text(self, file: str) -> str | None:
        try:
            with self.open_file(file) as stream:
                data = stream.read(limits.MAX_FIELD_CHARACTERS + 1)
        except (FileNotFoundError, KeyError):
            return None
        except _UNREADABLE as error:
            raise self.refuse(file, f"cannot be read ({error})") from error
        if len(data) > limits.MAX_FIELD_CHARACTERS:
            raise self.refuse(file, f"is over the limit of {limits.MAX_FIELD_CHARACTERS:,} bytes")
        return repair_text(data.decode("utf-8-sig", "replace"))

    def read_json(self, file: str) -> dict[str, Any] | None:
        if (text := self.read_text(file)) is None:
            return None
        try:
            value = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise self.refuse(file, f"is not valid JSON ({error})") from error
        if not isinstance(value, dict):
            raise self.refuse(file, "is not a JSON object")
        return value


@contextmanager
def open_trials(path: Path, job: str) -> Iterator[list[TrialFolder]]:
    """None for a file that is not a zip of trials, which is left to the table readers."""
    if path.is_dir():
        yield _list_folder(path, job)
    elif archive := _open_zip(path):
        with archive:
            yield _list_zip(archive, job)
    else:
        yield []


def _list_folder(path: Path, job: str) -> list[TrialFolder]:
    def describe(folder: Path) -> TrialFolder:
        return TrialFolder(repair_text(folder.name), job, lambda file: (folder / file).open("rb"))

    folders = [folder for folder in sorted(path.glob("?*__?*")) if folder.is_dir()]
    if not folders:
        raise Refusal(
            f"{job} is a folder, and holds no trial folder named like TASK__SUFFIX. "
            "Name a job's own folder, or the files inside it instead."
        )
    return [describe(folder) for folder in folders]


def _open_zip(path: Path) -> zipfile.ZipFile | None:
    try:
        return zipfile.ZipFile(path) if path.is_file() else None
    except (*_UNREADABLE, ValueError):
        return None


def _list_zip(archive: zipfile.ZipFile, job: str) -> list[TrialFolder]:
    def describe(folder: str) -> TrialFolder:
        return TrialFolder(folder.rpartition("/")[2], job, lambda file: archive.open(members[f"{folder}/{file}"]))

    members = {member.filename.replace("\\", "/"): member for member in archive.infolist()}
    found = (_MEMBER.fullmatch(name) for name in members if not name.startswith("__MACOSX/"))
    folders = {match[1] for match in found if match}
    # A job's own folder may be named like a trial's, and hold a config.json too.
    folders -= {folder.rpartition("/")[0] for folder in folders}
    if folders:
        size = sum(member.file_size for member in members.values())
        check_unpacked_size(size, sum(member.compress_size for member in members.values()), job)
    return [describe(folder) for folder in sorted(folders)]


@dataclass(frozen=True)
class Grade:
    id: str
    title: str
    weight: float
    grade: str


@dataclass(frozen=True)
class Trial:
    task: str
    system: str
    scenario: str
    question: str
    gold: str
    report: str
    cost: str
    trace: str
    grades: list[Grade]


def read_trial(folder: TrialFolder) -> Trial | None:
    """None for a trial without a reward file, which failed for reasons outside the agent."""
    if (reward := folder.read_json("verifier/reward.json")) is None:
        return None
    config, rubrics = folder.read_json("config.json"), folder.read_json(_RUBRICS)
    if not (system := "/".join(filter(None, (_find(config, "agent", key) for key in ("name", "model_name"))))):
        raise folder.refuse("config.json", "is missing, or has no agent.name or agent.model_name")
    if not (scenario := _find(rubrics, "scenario_id")):
        raise folder.refuse(_RUBRICS, "is missing, or has no scenario_id")
    present, report = _find(reward, "report_present").casefold(), folder.read_text(_REPORT)
    if report is None and present in ("true", "1"):
        raise folder.refuse(_REPORT, "is missing, though reward.json says that there was a report")
    return Trial(
        task=folder.name.rpartition("__")[0],
        system=system,
        scenario=scenario,
        question=_find(rubrics, "clinical_question"),
        gold=_find(rubrics, "ground_truth_label"),
        report=report if report and report.strip() and present not in ("false", "0") else "",
        cost=_find(folder.read_json("result.json"), "agent_result", "cost_usd"),
        trace=folder.read_text("verifier/evidence.jsonl") or folder.read_text("agent/trajectory.json") or "",
        grades=_read_grades(folder),
    )


def _find(value: Any, *path: str) -> str:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return "" if value is None or isinstance(value, dict | list) else repair_text(spell_scalar(value)).strip()


def _read_grades(folder: TrialFolder) -> list[Grade]:
    entries = (folder.read_json(_PROCESS) or {}).get("graded") or []
    if not isinstance(entries, list):
        raise folder.refuse(_PROCESS, "has no list under `graded`")
    grades = []
    for number, entry in enumerate(entries, 1):
        try:
            weight = float(_find(entry, "weight"))
        except ValueError:
            weight = math.nan
        if not (name := _find(entry, "id")) or not math.isfinite(weight):
            raise folder.refuse(_PROCESS, f"gives criterion {number} no id, or no weight such as +3")
        grades.append(Grade(name, _find(entry, "title"), weight, _find(entry, "grade") or "error"))
    if len({grade.id for grade in grades}) < len(grades):
        raise folder.refuse(_PROCESS, "grades one criterion twice")
    return grades
