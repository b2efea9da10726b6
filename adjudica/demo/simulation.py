"""What the synthetic studies share. Their data goes through the importer and the rounds, as anyone's does."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any

import numpy as np

from annotation.importing.importer import import_files
from annotation.importing.options import ImportOptions
from annotation.labels import Ledger
from annotation.labels.responses import Responses
from annotation.models import Round, Study
from annotation.rounds.design import Draw
from annotation.rounds.drawing import begin_drawing, write_picks, write_slots
from annotation.rounds.sampling import RoundOptions, draw_round
from annotation.storage.scratch import scratch_folder
from annotation.studies import create_study, load_codebook
from annotation.tables import write_table

JUDGE, SWAPPED, TRUTH = "simulated_judge", "swapped", "truth"
CODERS = ("sim_coder_1", "sim_coder_2")
LEFT_TO_CODE, LEFT_TO_ADJUDICATE = 10, 2
_SLIPS = 0.02

Row = dict[str, Any]
Labels = dict[str, str]


def start_study(name: str, codebook: str | Path, description: str) -> Study:
    study = create_study(name, load_codebook(str(codebook)))
    study.synthetic, study.description = True, description
    study.save()
    return study


def import_rows(study: Study, rows: Sequence[Row], options: ImportOptions, columns: Sequence[str] = ()) -> None:
    """Only `columns`, if given: the others may hold labels that the study is not meant to know."""
    columns = columns or list(rows[0])
    with scratch_folder() as folder:
        path = Path(folder, "simulated.jsonl")
        write_table(path, columns, ([row.get(column) for column in columns] for row in rows))
        import_files(study, [path], options)


def leave_round(study: Study, ids: Sequence[int], coders: int) -> Round:
    """Work for the visitor. The round is targeted, so the corrected figures do not wait for it."""
    round = Round.objects.create(study=study, name="second-look", purpose=Round.Purpose.TARGETED, coders=coders)
    drawing = begin_drawing(study)
    write_picks(drawing, round, ((pk, None, "") for pk in ids))
    write_slots(drawing, round, np.array(ids))
    drawing.delete()
    return round


def leave_uncoded(study: Study) -> None:
    """A few responses that no one has coded, for the visitor alone."""
    ledger = Ledger(study)
    uncoded = (ledger.finals(study.codebook.primary).given.counts == 0) & ~ledger.responses.failed
    leave_round(study, ledger.responses.ids[uncoded][::4][:LEFT_TO_CODE].tolist(), coders=1)


@dataclass(frozen=True)
class Simulation:
    """A study of a biased judge, with a finished random round."""

    description: str
    codebook: str | Path
    simulate: Callable[[Random], list[Row]]
    """A row for each response, or for each item's one pair. `TRUTH` and `JUDGE` hold its labels by field."""
    audited: int
    """How many the random round holds, for each system."""

    def build_study(self, name: str, seed: int = 1) -> Study:
        study, rng = start_study(name, self.codebook, self.description), Random(seed)
        rows, pairs = self.simulate(rng), study.codebook.on_pairs
        options = ImportOptions(mappers={JUDGE: JUDGE}, swapped={JUDGE: SWAPPED} if pairs else {})
        import_rows(study, rows, options, [column for column in rows[0] if column != TRUTH])
        responses, keyed = Responses(study), {(row["item"], row.get("system")): row for row in rows}
        rest = {
            int(pk): keyed[responses.item[at], None if pairs else responses.system[at]]
            for at, pk in enumerate(responses.ids)
        }

        draw = Draw(per_system=self.audited, mapper=JUDGE, seed=seed)
        audit = draw_round(study, "audit", draw, RoundOptions(coders=len(CODERS)))
        audited = [rest.pop(pk) for pk in sorted(audit.picks.values_list("response_id", flat=True))]
        coded = [row | {coder: _slip(study, row[TRUTH], rng, _SLIPS) for coder in CODERS} for row in audited]
        _code(audit, [row | {"final": _decide(row)} for row in coded], final="final")

        left = rng.sample(list(rest), LEFT_TO_ADJUDICATE + LEFT_TO_CODE)
        coded = [rest[pk] | {CODERS[0]: rest[pk][TRUTH]} for pk in left]
        for row in coded[:LEFT_TO_ADJUDICATE]:
            row[CODERS[1]] = row[TRUTH] | _slip(study, dict([next(iter(row[TRUTH].items()))]), rng, 1)
        _code(leave_round(study, left, len(CODERS)), coded)
        return study


def _slip(study: Study, labels: Labels, rng: Random, rate: float) -> Labels:
    """A coder's mistake is the label next to the right one."""
    slips = {}
    for key, label in labels.items():
        if rng.random() < rate:
            codes = [each.code for each in study.codebook.field(key).labels]
            slips[key] = rng.choice([code for at, code in enumerate(codes) if abs(at - codes.index(label)) == 1])
    return labels | slips


def _decide(row: Row) -> Labels | None:
    """The simulated adjudicator is always right."""
    return {key: label for key, label in row[TRUTH].items() if len({row[coder][key] for coder in CODERS}) > 1} or None


def _code(round: Round, rows: list[Row], final: str | None = None) -> None:
    keys = [key for key in ("item", "system", "system_a", "system_b") if key in rows[0]]
    options = ImportOptions(coders={coder: coder for coder in CODERS}, final=final, round=round.name)
    import_rows(round.study, rows, options, [*keys, *CODERS, *filter(None, [final])])
