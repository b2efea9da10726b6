"""Reads one of an agent's trials: its report, verdict, tool calls and grades."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import chain
from pathlib import PureWindowsPath
from typing import Any

from annotation.codebook import MET, NO_ANSWER, NOT_MET
from annotation.importing.sources.trial_folders import NotJson, TrialFolder
from annotation.tables.cells import repair_text, spell_scalar

_PROCESS, _REPORT, _RUBRICS = "verifier/process.json", "verifier/report.md", "verifier/rubrics.json"
_DETAIL, _TRAJECTORY = "verifier/grades_detail.json", "agent/trajectory.json"
_SHARES = ("grounding_id_precision", "policy_file_precision", "policy_file_recall")
_GRADES = {"pass": MET, "fail": NOT_MET}
_LEVELS_UP = 5


@dataclass(frozen=True)
class Grade:
    id: str
    title: str
    weight: float
    grade: str
    justification: str


@dataclass(frozen=True)
class Trial:
    task: str
    system: str
    former_system: str
    """What release 1 called the system, which read no `import_path`."""
    scenario: str
    question: str
    gold: str
    report: str
    verdict: str
    """As the benchmark's verifier read it from the report."""
    cost: str
    trace: str
    grades: list[Grade]
    shares: dict[str, str]
    """The verifier's own figures of evidence and policy."""


class Unscored(StrEnum):
    """Failures outside the agent. Their reward of 0 is not a verdict."""

    NO_REWARD = "they have no reward file"
    BAD_REWARD = "their reward file is not valid JSON"
    VERIFIER = "their verifier failed before it scored them"


def read_trial(folder: TrialFolder, others: Sequence[TrialFolder]) -> Trial | Unscored:
    """`others` are the job's trials of the same task."""
    try:
        reward = folder.read_json("verifier/reward.json")
    except NotJson:
        return Unscored.BAD_REWARD
    if reward is None:
        return Unscored.NO_REWARD
    if any(_read_flag(reward, key) for key in ("judge_launch_failed", "rubrics_load_failed")):
        return Unscored.VERIFIER
    config = folder.read_json("config.json")
    name, import_path, model = (_find(config, "agent", key) for key in ("name", "import_path", "model_name"))
    if not (name or import_path or model):
        raise folder.refuse("config.json", "is missing, or has no agent.name, agent.import_path or agent.model_name")
    present, report = _read_flag(reward, "report_present"), folder.read_text(_REPORT)
    if report is None and present:
        raise folder.refuse(_REPORT, "is missing, though reward.json says that there was a report")
    report = report if report and report.strip() and present is not False else ""
    rubrics = folder.read_json(_RUBRICS) or _borrow_rubrics(folder, others, config)
    process, detail = folder.read_json(_PROCESS), folder.try_json(_DETAIL)
    scenario = _find(rubrics, "scenario_id") or _find(rubrics, "case_id") or _find(process, "scenario_id")
    if report and not scenario:
        raise folder.refuse(_RUBRICS, "is missing, or has no scenario_id or case_id")
    # Older jobs were graded inside the trial.
    graded = (_PROCESS, process, "graded") if process else (_DETAIL, detail, "process_graded")
    return Trial(
        task=folder.task,
        system="/".join(filter(None, (name or import_path, model))),
        former_system="/".join(filter(None, (name, model))),
        scenario=scenario,
        question=_find(rubrics, "clinical_question"),
        gold=_find(rubrics, "ground_truth_label") or _find(process, "ground_truth_label"),
        report=report,
        verdict=(_find(detail, "agent_label") or NO_ANSWER) if "agent_label" in detail else "",
        cost=_find(folder.read_json("result.json"), "agent_result", "cost_usd")
        or _find(folder.try_json(_TRAJECTORY), "final_metrics", "total_cost_usd"),
        trace=folder.read_text("verifier/evidence.jsonl") or folder.read_text(_TRAJECTORY) or "",
        grades=_read_grades(folder, *graded) if scenario else [],
        shares={key: share for key in _SHARES if (share := _find(reward, key))},
    )


def _read_flag(reward: dict[str, Any], key: str) -> bool | None:
    return {"true": True, "1": True, "false": False, "0": False}.get(_find(reward, key).casefold())


def _borrow_rubrics(folder: TrialFolder, others: Sequence[TrialFolder], config: Any) -> dict[str, Any]:
    """The verifier stops before it copies them, if there is no report. They belong to the task."""
    copies = (other.try_json(_RUBRICS) for other in others)
    originals = map(folder.try_json, _list_task_files(folder, config))
    return next(filter(None, chain(copies, originals)), {})


def _list_task_files(folder: TrialFolder, config: Any) -> Iterator[str]:
    """Only in the build of the tasks that the job names, since builds differ in their gold."""
    datasets = folder.try_json("../config.json").get("datasets")
    builds = [_find(dataset, "path") for dataset in datasets] if isinstance(datasets, list) else []
    for task in filter(None, [_find(config, "task", "path"), *(f"{build}/{folder.task}" for build in builds if build)]):
        file = re.sub(r"[\\/]+", "/", f"{task}/tests/rubrics.json")
        # A relative path starts where the job was run, which is usually a folder above it.
        yield from [file] if PureWindowsPath(file).root else ("../" * up + file for up in range(1, _LEVELS_UP + 1))


def _find(value: Any, *path: str) -> str:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return "" if value is None or isinstance(value, dict | list) else repair_text(spell_scalar(value)).strip()


def _read_grades(folder: TrialFolder, file: str, record: dict[str, Any], key: str) -> list[Grade]:
    if not isinstance(entries := record.get(key) or [], list):
        raise folder.refuse(file, f"has no list under `{key}`")
    grades = []
    for number, entry in enumerate(entries, 1):
        try:
            weight = float(_find(entry, "weight"))
        except ValueError:
            weight = math.nan
        if not (name := _find(entry, "id")) or not math.isfinite(weight):
            raise folder.refuse(file, f"gives criterion {number} no id, or no weight such as +3")
        grade = _find(entry, "grade") or "error"
        grade = _GRADES.get(grade.casefold(), grade)
        grades.append(Grade(name, _find(entry, "title"), weight, grade, _find(entry, "justification")))
    if len({grade.id for grade in grades}) < len(grades):
        raise folder.refuse(file, "grades one criterion twice")
    return grades
