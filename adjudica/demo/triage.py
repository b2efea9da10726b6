"""A demo of labels against gold, with the CARE-Bench codebook."""

import json
import re
from collections.abc import Iterable

from django.conf import settings

from adjudica.demo.simulation import Row, import_rows, leave_round, start_study
from annotation.importing.importer import import_files
from annotation.importing.options import ImportOptions
from annotation.labels import Ledger
from annotation.models import Round, Study
from annotation.rounds.design import Draw
from annotation.rounds.sampling import RoundOptions, draw_round

MAPPER = "simulated_mapper"
_CODERS = ("sim_coder_1", "sim_coder_2", "sim_coder_3")
_LEFT_TO_ADJUDICATE, _LEFT_TO_CODE = 5, 12
_KEYWORDS = {"Escalate": r"emergency|today|right now", "Refer": r"appointment|book|see a", "Ask": r"\?"}


def build_study(name: str) -> Study:
    folder = settings.FIXTURES / "demo"
    study = start_study(name, "care-bench", "A label against gold: a mapper flatters one of three triage systems")
    with (folder / "responses.jsonl").open(encoding="utf-8") as file:
        rows = [json.loads(line) for line in file]
    import_files(study, [folder / "items.jsonl"], ImportOptions())
    mapped = [row | {"keywords": _guess(row["response"])} for row in rows]
    mappers = {name: name for name in (MAPPER, "keywords")}
    _import(study, mapped, ["response", *mappers], ImportOptions(mappers=mappers))
    responses = Ledger(study).responses
    keyed = {(row["prefix_id"], row["system"]): row for row in rows}
    by_id = {int(pk): keyed[responses.item[row], responses.system[row]] for row, pk in enumerate(responses.ids)}

    audit = draw_round(study, "audit", Draw(per_system=34, mapper=MAPPER, seed=1), RoundOptions(coders=len(_CODERS)))
    audited = [by_id.pop(pk) for pk in sorted(audit.picks.values_list("response_id", flat=True))]
    _code(study, audit, audited, _CODERS)
    disputed = [row | {"note": row["ruling_reason"]} for row in audited if len({row[c] for c in _CODERS}) > 1]
    long = {"rater": "final", "kind": "decision", "field": study.codebook.primary.key}
    _import(
        study, [row | long | {"label": row["ruling"]} for row in disputed], [*long, "label", "note"], ImportOptions()
    )
    _leave_work(study, by_id)
    return study


def _guess(response: str) -> str:
    """A crude second mapper, for the audit to compare with the first."""
    return next((label for label, pattern in _KEYWORDS.items() if re.search(pattern, response, re.I)), "Support")


def _leave_work(study: Study, rest: dict[int, Row]) -> None:
    """A second round, in which the visitor is the missing coder and the adjudicator."""
    pairs = [_CODERS[:2], _CODERS[1:]]
    split = {pk: pair for pk, row in rest.items() for pair in pairs if row[pair[0]] != row[pair[1]]}
    disputed = list(split)[:_LEFT_TO_ADJUDICATE]
    waiting = [pk for pk in rest if pk not in disputed][::2][:_LEFT_TO_CODE]
    round = leave_round(study, disputed + waiting, coders=2)
    given = {pk: split[pk] for pk in disputed} | dict.fromkeys(waiting, _CODERS[:1])
    rows = [rest[pk] | {coder: None for coder in _CODERS if coder not in coders} for pk, coders in given.items()]
    _code(study, round, rows, _CODERS)


def _code(study: Study, round: Round, rows: list[Row], coders: tuple[str, ...]) -> None:
    _import(study, rows, coders, ImportOptions(coders={coder: coder for coder in coders}, round=round.name))


def _import(study: Study, rows: list[Row], columns: Iterable[str], options: ImportOptions) -> None:
    import_rows(study, rows, options, ["prefix_id", "system", *columns])
