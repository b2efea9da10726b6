"""Generated responses as a raw-generation file, in CARE-Bench's layout."""

import json
from collections.abc import Iterator
from pathlib import Path

from annotation.chat import join_turns
from annotation.errors import Refusal
from annotation.importing.prompts import MESSAGES, PROMPT_VERSION
from annotation.models import Study
from annotation.models.data import read_attribute
from annotation.protection import protecting
from annotation.tables import write_table
from mapping.generation.generators import select_items
from mapping.models import Generation, Generator

# The last two are Adjudica's. With `system`, the file imports under its name and not the model's.
COLUMNS = (
    "prefix_id",
    "case_id",
    "split",
    "round_id",
    "protocol",
    PROMPT_VERSION,
    "patient_information_available_so_far",
    MESSAGES,
    "model_requested",
    "model_actual",
    "provider",
    "raw_model_response",
    "generation_failed",
    "error_message",
    "finish_reason",
    "system",
)


def check_output(study: Study, path: Path, system_prompt: Path | None) -> None:
    """Before any call is paid for."""
    if path.suffix.lower() != ".jsonl" or path.is_dir():
        raise Refusal("A raw-generation file is JSON Lines. Give --output a file whose name ends in .jsonl.")
    with protecting(study, inputs=[system_prompt]) as outputs:
        outputs.check(path)


def write_raw_file(generator: Generator, split: str, path: Path) -> int:
    """Every response that the generator has made in the split, in any run. Gives their number."""
    made = Generation.objects.filter(run__generator=generator, response__item__in=select_items(generator.study, split))
    rows = made.select_related("response__item").defer("reply").order_by("response__item_id").iterator(500)
    with protecting(generator.study):
        write_table(path, COLUMNS, _list_rows(rows))
    return made.count()


def _list_rows(generations: Iterator[Generation]) -> Iterator[list[object]]:
    for generation in generations:
        response, item = generation.response, generation.response.item
        turn = read_attribute(item.attributes, "round_id")
        record = response.attributes | {
            "prefix_id": item.key,
            "case_id": item.case or item.key,
            "split": item.split,
            "round_id": int(turn) if turn.isdecimal() and turn == turn[:9].lstrip("0") else turn or None,
            "protocol": response.condition,
            "patient_information_available_so_far": join_turns(item.turns),
            MESSAGES: json.loads(generation.request)["messages"],
            "raw_model_response": response.text,
            "generation_failed": bool(response.failure),
            "error_message": response.failure or None,
            "system": response.system,
        }
        yield [record.get(column) for column in COLUMNS]
