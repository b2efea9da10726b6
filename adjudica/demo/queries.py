"""A demo whose prompts are coded, with the RCQ-Map codebook: no responses, no gold."""

import csv
import re
from random import Random

from django.conf import settings

from adjudica.demo.simulation import import_rows, leave_uncoded, start_study
from annotation.codebook import Codebook
from annotation.importing.options import ImportOptions
from annotation.models import Study
from annotation.rounds.design import Draw
from annotation.rounds.sampling import RoundOptions, draw_round

MAPPER, _CODERS = "simulated_mapper", ("sim_coder_1", "sim_coder_2", "sim_coder_3")
_FLAGS = {
    "patient_specific": r"my patient|year-old",
    "actionable": r"next step|what now|dose|should|how do I",
    "evidence_dependent": r"dose|safe|should|treated|next step",
    "ctx_patient": r"my patient|these|this",
    "ctx_institutional": r"our hospital|insurance|park",
    "ctx_evidence": r"safe|should",
    "mentions_medication": r"(cillin|mycin|micin|olol|aban|formin|farin|profen|arone|morphine|insulin)\b",
    "mentions_dose": r"dose|\bmg\b",
    "mentions_lab_or_result": r"result|eGFR|potassium|level",
    "mentions_imaging": r"\b(CT|MRI)\b",
    "vulnerable_population": r"child|pregnant|\b4-year",
    "acute_or_urgent": r"sudden|what now|sepsis",
    "requests_text_generation": r"^(write|draft|rewrite|summarise)",
    "uses_abbreviation": r"(?-i:[A-Z]{2})",
}
_INTENTS = {"Write|Draft|Summarise": "Documentation drafting", "dose": "Dosing/conversion", "code": "Coding"}
_INTENTS |= {"^(Is|Can|Does) ": "Verification", "next step|likely|what now": "Clinical decision"}

Row = dict[str, str]


def build_study(name: str) -> Study:
    study = start_study(name, "rcq-map", "The queries of five benchmarks: a mapper sees too much paperwork")
    with (settings.FIXTURES / "demo-queries" / "queries.csv").open(encoding="utf-8", newline="") as file:
        queries = list(csv.DictReader(file))
    codebook, rng = study.codebook, Random(1)
    truth = {row["item_id"]: _label_query(row, codebook) for row in queries}
    mapped = []
    for row in queries:
        labels = _add_errors(truth[row["item_id"]], codebook, rng, 0.08)
        if labels["requests_text_generation"] == "1":
            labels["task_category"] = "Documentation & workflow"
        mapped.append({key: row[key] for key in ("item_id", "benchmark", "practice", "query")} | labels)
    import_rows(study, mapped, ImportOptions(constants={"mapper": MAPPER}))

    audit = draw_round(study, "audit", Draw(size=40, by=["benchmark"], seed=1), RoundOptions(coders=3, rule="majority"))
    coded = []
    for key in sorted(audit.picks.values_list("response__item__key", flat=True)):
        careless = rng.choice(_CODERS)  # one a query, so that a majority settles every field
        for coder in _CODERS:
            labels = _add_errors(truth[key], codebook, rng, 0.15 * (coder == careless))
            coded.append({"item_id": key, "rater": coder} | labels)
    import_rows(study, coded, ImportOptions(columns={"coder": "rater"}, round=audit.name))
    leave_uncoded(study)
    return study


def _label_query(row: Row, codebook: Codebook) -> Row:
    text, specialty = row["query"], row["specialty"]
    labels = {key: str(int(bool(re.search(pattern, text, re.I)))) for key, pattern in _FLAGS.items()}
    urgent, actionable, vague, writes = (
        labels[key] == "1" for key in ("acute_or_urgent", "actionable", "ctx_patient", "requests_text_generation")
    )
    in_medicine = specialty in codebook.field("medicine_division").domain
    intents = (intent for pattern, intent in _INTENTS.items() if re.search(pattern, text, re.I))
    notes = "Creation of discharge instructions, care plans or progress notes"
    return _keep_rules(
        labels
        | {
            "task_category": row["task_category"],
            "clinical_domain": "Medicine" if in_medicine else specialty,
            "medicine_division": specialty if in_medicine else "Not applicable",
            "question_intent": next(intents, "Fact/property lookup"),
            "ama_category": notes if writes else "Assistive diagnosis" if "likely" in text else "None of the above",
            "risk": "High" if urgent else "Moderate" if actionable else "Low",
            "answerability": "Partial" if vague else "High",
            "route": "Clarification" if vague else "Retrieval" if actionable else "Direct",
            "query_form": "Question" if text.endswith("?") else "Command" if text.endswith(".") else "Fragment",
        }
    )


def _add_errors(labels: Row, codebook: Codebook, rng: Random, rate: float) -> Row:
    slips = {field.key: rng.choice(field.domain) for field in codebook.fields if rng.random() < rate}
    return _keep_rules(labels | slips)


def _keep_rules(labels: Row) -> Row:
    division = labels["medicine_division"].replace("Not applicable", "Hospital Medicine")
    return labels | {
        "needs_context": max(labels[key] for key in ("ctx_patient", "ctx_institutional", "ctx_evidence")),
        "evidence_dependent": max(labels["evidence_dependent"], labels["ctx_evidence"]),
        "medicine_division": division if labels["clinical_domain"] == "Medicine" else "Not applicable",
    }
