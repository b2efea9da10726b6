"""A demo of agents' verdicts and process, with the CliniCARE codebook. Its trials go through job folders."""

import json
import random
import tomllib
from pathlib import Path

from django.conf import settings

from adjudica.demo.simulation import CODERS, Row, import_rows, leave_uncoded, start_study
from annotation.codebook import MET, NOT_MET, ChoiceField, as_choice
from annotation.importing.importer import import_files
from annotation.importing.options import ImportOptions
from annotation.importing.sources.job_folders import name_criterion
from annotation.models import Study
from annotation.storage.scratch import scratch_folder
from mapping.mappers.rules import map_rules
from mapping.mappers.versions import MapperRequest

_HARNESS = "toy-harness"
_EVERY_NTH = 4


def build_study(name: str) -> Study:
    plan = tomllib.loads((settings.FIXTURES / "demo-verdicts" / "plan.toml").read_text(encoding="utf-8"))
    study = start_study(name, "clinicare", "Verdicts and process: three agents audit records, and one cuts corners")
    with scratch_folder() as folder:
        job = Path(folder, "simulated-job")
        rows = _simulate_job(job, plan, as_choice(study.codebook.primary))
        import_files(study, [job])
    import_rows(study, rows, ImportOptions(coders={coder: coder for coder in CODERS}))
    map_rules(MapperRequest(study, "rules"))
    leave_uncoded(study)
    return study


def _simulate_job(job: Path, plan: Row, verdict: ChoiceField) -> list[Row]:
    """Writes the trials, and gives the flat table that goes with them."""
    rng, rows = random.Random(1), []
    for scenario in plan["scenarios"]:
        for patient in range(plan["patients"]):
            task, gold = f"{scenario['id']}-{patient + 1}", rng.choices(verdict.codes, (4, 4, 1, 1))[0]
            tier = "model-assisted" if patient % _EVERY_NTH else "clinician-validated"
            for model, agent in plan["agents"].items():
                label = gold if rng.random() < agent["right"] else rng.choice([c for c in verdict.codes if c != gold])
                trial = _Trial(rng, scenario, agent)
                trial.write(job / f"{task}__{model}", model, gold, verdict.title_of(label))
                row = {"item": task, "system": f"{_HARNESS}/{model}", "reference_tier": tier} | trial.list_evidence()
                coded = trial.reported and patient % _EVERY_NTH == 1
                rows.append(row | {coder: {verdict.key: label} | trial.code() if coded else None for coder in CODERS})
    return rows


class _Trial:
    def __init__(self, rng: random.Random, scenario: Row, agent: Row) -> None:
        self._rng, self._scenario, self._agent = rng, scenario, agent
        self.reported = rng.random() > 0.03
        self._read = [source for source in scenario["sources"] if rng.random() < agent["thorough"]] or ["notes"]
        self._met = [
            c for c in scenario["criteria"] if rng.random() < agent["thorough" if c["weight"] > 0 else "reckless"]
        ]

    def _grade(self, criterion: Row, slips: float) -> str:
        return MET if (criterion in self._met) != (self._rng.random() < slips) else NOT_MET

    def code(self) -> dict[str, str]:
        scenario = self._scenario
        return {name_criterion(scenario["id"], c["id"]): self._grade(c, 0.03) for c in scenario["criteria"]}

    def list_evidence(self) -> Row:
        scenario, rng = self._scenario, self._rng
        return {
            "retrieved_evidence": self._read,
            "required_evidence": scenario["sources"][:2],
            "cited_evidence": rng.sample(scenario["sources"], 2),
            "governing_policies": [scenario["policy"]],
            "cited_policies": rng.choice([[scenario["policy"]], [scenario["policy"], "handover"], ["handover"]]),
            "claims": 4,
            "supported_claims": sum(rng.random() < self._agent["thorough"] for _ in range(4)),
        }

    def write(self, folder: Path, model: str, gold: str, answer: str) -> None:
        scenario, rng = self._scenario, self._rng
        graded = [c | {"grade": self._grade(c, 0.06)} for c in scenario["criteria"]]
        rubrics = {"scenario_id": scenario["id"], "clinical_question": scenario["question"], "ground_truth_label": gold}
        files = {
            "config.json": {"agent": {"name": _HARNESS, "model_name": model}},
            "result.json": {"agent_result": {"cost_usd": round(self._agent["cost"] * rng.uniform(0.5, 1.5), 2)}},
            "verifier/rubrics.json": rubrics,
            "verifier/reward.json": {"report_present": self.reported},
            "verifier/process.json": {"graded": graded},
        }
        texts = {name: json.dumps(content) for name, content in files.items()}
        texts["verifier/evidence.jsonl"] = "\n".join(json.dumps({"tool": "read", "table": t}) for t in self._read)
        if self.reported:
            steps = " ".join(criterion["step"] for criterion in self._met)
            texts["verifier/report.md"] = (
                f"{steps}\n\n## Answer: {answer}\n\n## Confidence: {rng.randrange(60, 100, 5)}%"
            )
        (folder / "verifier").mkdir(parents=True)
        for name, text in texts.items():
            (folder / name).write_text(text, encoding="utf-8")
