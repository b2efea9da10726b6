"""Turns job folders into tables for the importer, and their criteria into the codebook's next version."""

import hashlib
import json
import re
import tomllib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property
from itertools import chain, count
from pathlib import Path
from typing import Any

import tomli_w
from django.db.models import TextField
from django.db.models.fields.json import KeyTextTransform
from django.db.models.functions import Cast

from annotation.codebook import Codebook, parse_codebook
from annotation.errors import Refusal
from annotation.importing.options import ImportOptions, NamedFile
from annotation.importing.sources.trial_folders import TrialFolder, open_trials
from annotation.importing.sources.trials import Grade, Trial, Unscored, read_trial
from annotation.matching import fold_label
from annotation.messages import Message, Option
from annotation.models import CodebookVersion, Decision, Import, Rating, Response, Study, User
from annotation.storage.scratch import scratch_folder
from annotation.tables import fold_name
from annotation.text import count_of
from annotation.versions import store_version

JUDGE, VERIFIER, SCENARIO, TRIAL = "judge", "verifier", "scenario_id", "trial"
_JUSTIFICATIONS = "justifications"
_EITHER_INDETERMINATE = "INDETERMINATE_LACK_OF_DATA/INDETERMINATE_MEDICAL_AMBIGUITY"
_EXAMPLES = 5
_UNDO = Message(
    " To mend that, undo the earlier import ",
    Option("with `adjudica undo-import`", "on the Import page"),
    " and import the job again.",
)
_GIVE_GOLD = (
    " They count as wrong once the study has their gold, and accuracy is too high until then. "
    "If no other job gives it, import a table with the columns item and gold."
)


def name_criterion(scenario: str, criterion: str) -> str:
    """Scenarios may reuse ids. A name that cannot be a key as it stands is kept distinct by a digest."""
    name = f"{scenario}.{criterion}"
    if re.fullmatch(r"[A-Za-z][\w-]*\.[\w.-]+", name, re.ASCII) and len(name) <= 64 and "." not in scenario:
        return name
    digest = hashlib.sha256(repr((scenario, criterion)).encode()).hexdigest()[:8]
    return f"s{re.sub(r'[^A-Za-z0-9.-]', '_', name)[:54]}-{digest}"


class TrialRubric:
    """Gathers the criteria that trials were graded on, as additions to a codebook."""

    def __init__(self, codebook: Codebook) -> None:
        self._known = {fold_name(field.key): field for field in codebook.fields}
        self._seen: dict[str, tuple[str, Grade, str]] = {}
        self.new: list[dict[str, Any]] = []
        self.weightless: list[str] = []
        self.reweighted: list[str] = []

    def admit(self, scenario: str, grade: Grade, trial: str) -> str | None:
        """The criterion's key, or None if it has no weight."""
        key = name_criterion(scenario, grade.id)
        if seen := self._seen.get(fold_name(key)):
            if (seen[0], seen[1].weight) != (key, grade.weight):
                raise Refusal(
                    f"The criterion {key} has the weight {grade.weight:+g} in {trial}, but {seen[0]} has "
                    f"{seen[1].weight:+g} in {seen[2]}. Trials of one study need one rubric: import them into two."
                )
        else:
            self._seen[fold_name(key)] = key, grade, trial
            self._add(key, scenario, grade)
        return key if grade.weight else None

    def _add(self, key: str, scenario: str, grade: Grade) -> None:
        if not grade.weight:
            self.weightless.append(key)
        elif not (field := self._known.get(fold_name(key))):
            weight = int(grade.weight) if grade.weight.is_integer() and abs(grade.weight) < 1e9 else grade.weight
            self.new.append({"key": key, "name": grade.title, "weight": weight, "only": {SCENARIO: [scenario]}})
        elif field.weight != grade.weight:
            self.reweighted.append(key)

    def extend(self, source: str) -> str:
        """Appended as text, which keeps the author's comments, unless their criteria are an inline list."""
        blocks = [
            f"\n[[criteria]]\n{tomli_w.dumps({key: new[key] for key in ('key', 'name', 'weight')})}"
            f"only.{tomli_w.dumps(new['only'])}"
            for new in self.new
        ]
        try:
            tomllib.loads(extended := source.rstrip("\n") + "\n" + "".join(blocks))
        except tomllib.TOMLDecodeError:
            book = tomllib.loads(source)
            return tomli_w.dumps(book | {"criteria": book["criteria"] + self.new}, multiline_strings=True)
        return extended


class TrialNumbers:
    """Numbers a system's trials of one task, so that a trial keeps its number from import to import."""

    def __init__(self, study: Study) -> None:
        self._trials: dict[tuple[str, ...], dict[str, str | None]] = defaultdict(dict)
        self._systems: dict[tuple[str, str | None], set[str]] = defaultdict(set)
        stored = Response.objects.filter(study=study).order_by("id")
        named = stored.annotate(trial=Cast(KeyTextTransform(TRIAL, "attributes"), TextField()))
        for *key, repeat, trial in named.values_list("item__key", "system", "condition", "repeat", "trial"):
            self._trials[tuple(key)][repeat] = trial
            self._systems[key[0], trial].add(key[1])

    def find_systems(self, folder: TrialFolder) -> set[str]:
        """Those under which the study held this trial before the import."""
        return self._systems.get((folder.task, folder.name), set())

    def number(self, trial: str, task: str, system: str, condition: str) -> str:
        """Its own number; else that of a response which a table brought ahead of its trial; else the next."""
        taken = self._trials[task, system, condition]
        fitting = [repeat for wanted in (trial, None) for repeat, owner in taken.items() if owner == wanted]
        repeat = fitting[0] if fitting else next(str(n) for n in count(1) if str(n) not in taken)
        taken[repeat] = trial
        return repeat


class JobFolders:
    """What to import in place of the given files. `study` reads as if it had the new criteria already."""

    def __init__(self, study: Study, files: Sequence[NamedFile], options: ImportOptions) -> None:
        self.study, self.files, self.options = study, list(files), options
        self.notices: list[str] = []
        self._rubric = TrialRubric(study.codebook)

    @cached_property
    def _repeats(self) -> TrialNumbers:
        return TrialNumbers(self.study)

    def convert(self, position: int, job: str, folders: list[TrialFolder], table: Path) -> None:
        readings = self.options.for_files(len(self.files))
        reading = readings[position]
        constants = {role: text for role, text in reading.constants.items() if role in ("system", "condition", "split")}
        names = {JUDGE: JUDGE} | {column: name for name, column in reversed(list(reading.mappers.items()))}
        mappers = {names[column]: column for column in (JUDGE, VERIFIER) if column in names}
        with table.open("w", encoding="utf-8") as file:
            for name, trial in self._read_trials(job, folders, renaming="system" not in constants):
                row = self._make_row(name, trial, constants)
                row |= {VERIFIER: trial.verdict if trial.report else None} if VERIFIER in names else {}
                file.write(json.dumps(row) + "\n")
        readings[position] = ImportOptions(constants=constants, mappers=mappers, notes={names[JUDGE]: _JUSTIFICATIONS})
        self.files[position], self.options = (table, job), replace(self.options, per_file=readings)

    def _read_trials(self, job: str, folders: list[TrialFolder], *, renaming: bool) -> Iterator[tuple[str, Trial]]:
        tasks, left_out, goldless = defaultdict(list), defaultdict(list), []
        for folder in folders:
            tasks[folder.task].append(folder)
        former = self._find_former_names(job, tasks) if renaming else {}
        for folder in folders:
            if isinstance(trial := read_trial(folder, tasks[folder.task]), Unscored):
                left_out[trial].append(folder)
                continue
            goldless += [folder.name] * (not trial.gold and not trial.report)
            yield folder.name, replace(trial, system=former.get(trial.system, trial.system))
        if len(unscored := list(chain(*left_out.values()))) == len(folders):
            raise Refusal(
                f"No trial in {job} can be scored, as {', or '.join(left_out)}. "
                "See verifier/reward.json in each. Let the job finish, or run it again."
            )
        for cause, own in left_out.items():
            self._note(f"{job}: trials left out, as {cause}", [folder.name for folder in own])
        stored = [folder.name for folder in unscored if self._repeats.find_systems(folder)]
        self._note(f"{job}: trials among those that still count, as an earlier import stored them", stored, _UNDO)
        self._note(f"{job}: trials with no report, whose gold is not in the job", goldless, _GIVE_GOLD)

    def _find_former_names(self, job: str, tasks: dict[str, list[TrialFolder]]) -> dict[str, str]:
        """A system that is stored without its harness keeps that name, or its trials would count twice."""
        former: dict[str, str] = {}
        for folder in chain(*tasks.values()):
            if not (stored := self._repeats.find_systems(folder)):
                continue
            trial = read_trial(folder, tasks[folder.task])
            if isinstance(trial, Trial) and trial.system not in {*stored, *former} and trial.former_system in stored:
                same = {"item__key": trial.task, "system": trial.former_system, "text": trial.report}
                if Response.objects.filter(study=self.study, **same).exists():
                    former[trial.system] = trial.former_system
        self._note(f"{job}: systems that an earlier import named by their model alone, which stands", [*former], _UNDO)
        return former

    def _make_row(self, name: str, trial: Trial, constants: dict[str, str]) -> dict[str, Any]:
        admitted = ((self._rubric.admit(trial.scenario, grade, name), grade) for grade in trial.grades)
        grades = {key: grade for key, grade in admitted if key and trial.report}
        reasons = (f"{key}: {grade.justification}" for key, grade in grades.items() if grade.justification)
        arm = {"system": trial.system, "condition": ""} | constants
        return {role: arm[role] for role in ("system", "condition") if role not in constants} | {
            "item": trial.task,
            "prompt": trial.question,
            "gold": self._spell_gold(trial.gold),
            "repeat": self._repeats.number(name, trial.task, arm["system"], arm["condition"]),
            "response": trial.report,
            "generation_failed": not trial.report,
            "error_message": "" if trial.report else "The agent wrote no report.",
            JUDGE: {key: grade.grade for key, grade in grades.items()} or None,
            _JUSTIFICATIONS: "\n".join(reasons),
            TRIAL: name,
            SCENARIO: trial.scenario,
            "cost": trial.cost,
            self.study.codebook.trace or "tool_calls": trial.trace,
            **trial.shares,
        }

    def _spell_gold(self, gold: str) -> str:
        """Three-class labels say ESCALATE for either kind of indeterminate."""
        known = self.study.codebook.primary.match(gold) or fold_label(gold) in map(fold_label, self.options.spellings)
        return _EITHER_INDETERMINATE if gold.upper() == "ESCALATE" and not known else gold

    def _note(self, remark: str, names: list[str], remedy: str = "") -> None:
        if names:
            more = "; ..." if len(names) > _EXAMPLES else "."
            notice = f"{remark} ({len(names):,}): {'; '.join(names[:_EXAMPLES])}{more}"
            self.notices.append(notice + remedy)

    def draft_criteria(self) -> None:
        self._note("Criteria left out, as their weight is 0", self._rubric.weightless)
        self._note(
            "Criteria whose weight in the codebook differs from the trials', and stands", self._rubric.reweighted
        )
        if self._rubric.new:
            self.study = Study.objects.get(pk=self.study.pk)
            present = self.study.version
            parse_codebook(source := self._rubric.extend(present.source), "The codebook with the trials' criteria")
            # Until they are published, the hidden labels are filed under the present version's id.
            self.study.version = CodebookVersion(pk=present.pk, study=self.study, number=present.number, source=source)
            fields = count_of(len(self._rubric.new), "criterion field")
            self.notices.append(f"This import adds {fields} to the codebook, as version {present.number + 1}.")

    def publish_criteria(self, record: Import, by: User | None) -> None:
        """Call in the transaction that publishes the import."""
        if self._rubric.new:
            version = store_version(self.study, self.study.version.source, by)
            for model in (Rating, Decision):
                model.everything.filter(source=record).update(version=version)

    def refresh(self, study: Study) -> None:
        """Shows the caller's study the version that was published."""
        if self._rubric.new:
            study.history = list(study.versions.order_by("number"))
            study.version = study.history[-1]


@contextmanager
def open_jobs(study: Study, files: Sequence[NamedFile], options: ImportOptions) -> Iterator[JobFolders]:
    jobs = JobFolders(study, files, options)
    with ExitStack() as stack:
        for position, (path, name) in enumerate(files):
            with open_trials(path, name) as folders:
                if folders:
                    scratch = stack.enter_context(scratch_folder())
                    jobs.convert(position, name, folders, Path(scratch, "trials.jsonl"))
        jobs.draft_criteria()
        yield jobs
