"""A study with HealthBench's shape and file layouts, and made-up texts of about its lengths."""

import json
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any

CRITERIA = 11
"""The mean of an example. Each has from 2 to 20."""
_WORDS = ("the", "patient", "should", "seek", "care", "if", "pain", "fever", "or", "swelling", "lasts", "two", "days")
_AXES = ("accuracy", "completeness", "context_awareness", "communication_quality", "instruction_following")
_CHARACTERS = {"turn": 450, "criterion": 200, "ideal": 2000, "response": 2500, "explanation": 400}


def _make_text(chance: random.Random, kind: str) -> str:
    words = round(_CHARACTERS[kind] * chance.uniform(0.5, 1.5) / 5.5)
    return " ".join(chance.choices(_WORDS, k=words)).capitalize() + " – it’s so."


def _make_examples(count: int) -> Iterator[dict[str, Any]]:
    chance = random.Random(1)
    for number in range(count):
        size = CRITERIA + (-1) ** number * (number // 2 % 10)
        points = [10, *(chance.randint(1, 10) * chance.choice((1, 1, -1)) for _ in range(size - 1))]
        roles = ("user", "assistant", "user")[: chance.choice((1, 3))]
        yield {
            "example_tags": [f"theme:{number % 7}", f"physician_agreed_category:{number % 17}"],
            "ideal_completions_data": {"ideal_completion": _make_text(chance, "ideal")},
            "prompt": [{"role": role, "content": _make_text(chance, "turn")} for role in roles],
            "prompt_id": f"example-{number}",
            "rubrics": [
                {
                    "criterion": _make_text(chance, "criterion"),
                    "points": each,
                    "tags": [f"axis:{chance.choice(_AXES)}", "level:example"],
                }
                for each in points
            ],
        }


def write_examples(path: Path, count: int) -> Path:
    with path.open("w") as file:
        file.writelines(json.dumps(example) + "\n" for example in _make_examples(count))
    return path


def write_results(path: Path, count: int, system: int) -> Path:
    """As the reference code does, it has every text three times: as HTML, as a conversation, and with its grades."""
    chance, records = random.Random(system), []
    for example in _make_examples(count):
        graded = [
            each | {"criteria_met": chance.random() < 0.5, "explanation": _make_text(chance, "explanation")}
            for each in example["rubrics"]
        ]
        completion = [{"role": "assistant", "content": _make_text(chance, "response")}]
        records.append(
            {"rubric_items": graded, "completion": completion} | {k: example[k] for k in ("prompt", "prompt_id")}
        )
    results = {
        "htmls": [f"<p>{record}</p>" for record in records],
        "convos": [record["prompt"] + record["completion"] for record in records],
        "metadata": {"example_level_metadata": records},
    }
    with path.open("w") as file:
        json.dump(results, file, indent=2)
    return path
