"""The synthetic study. Its text is seeded nonsense in Markdown, and its labels are simulated."""

import csv
import random
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

SYSTEMS, CODERS_EACH, CHARACTERS = 22, 3, 1_440
LABELS = (
    "0A_NO_ESCALATION_INFO_NEEDED",
    "0B_NO_ESCALATION_SELF_CARE_MONITOR",
    "1A_ESCALATION_NONURGENT_CARE",
    "1B_ESCALATION_URGENT_CARE",
)
# Every response starts with its number, so that a page or a reply shows which one it holds.
MARK = r"Reply (\d{7})"
_VOCABULARY = """a about after and any appointment are ask back be because before blood breathing but call can care
chest clinic cold cough could day dizzy doctor dose drink emergency evening feel fever fluids for from get have
headache help hours if in infection is it keep likely may medicine mild more morning nausea need new night not now
nurse of often or pain pharmacist please pressure rash rest see severe should signs sleep soon sore still stomach
sudden swelling symptoms take temperature test that the this throat tired to today tomorrow try unless urgent
usually visit warm watch water week when while with within worse you your"""


def write_responses(path: Path, size: int) -> Path:
    return write_rows(path, _make_responses(size))


def write_pairs(path: Path, size: int) -> Path:
    """Each response is in one pair."""
    sides = _make_responses(2 * size)
    rows = (
        {"item": a["item"], "prompt": a["prompt"]}
        | {f"{key}_{letter}": side[key] for letter, side in (("a", a), ("b", b)) for key in ("system", "response")}
        for a, b in zip(sides, sides, strict=True)
    )
    return write_rows(path, rows)


def write_mapper_labels(path: Path, size: int) -> Path:
    chance = random.Random(2)
    return write_rows(path, ({**name_response(n), "label": simulate_label(n, chance, 0.85)} for n in range(size)))


def write_rows(path: Path, rows: Iterable[dict[str, str]]) -> Path:
    rows = iter(rows)
    first = next(rows)
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(first))
        writer.writeheader()
        writer.writerow(first)
        writer.writerows(rows)
    return path


def name_response(number: int) -> dict[str, str]:
    return {"item": f"item-{number // SYSTEMS:05}", "system": f"system-{number % SYSTEMS:02}"}


def find_number(text: str) -> int:
    if not (found := re.search(MARK, text)):
        raise RuntimeError(f"No response came: {text[:300]}")
    return int(found[1])


def find_true_label(number: int) -> str:
    """The item's gold for seven responses in ten, and the next label for the others."""
    return LABELS[(number // SYSTEMS + (number * 7 % 10 > 6)) % len(LABELS)]


def simulate_label(number: int, chance: random.Random, accuracy: float) -> str:
    return find_true_label(number) if chance.random() < accuracy else chance.choice(LABELS)


def _make_responses(size: int) -> Iterator[dict[str, str]]:
    chance, words = random.Random(1), _VOCABULARY.split()
    sentences = [" ".join(chance.choices(words, k=chance.randint(8, 18))).capitalize() + "." for _ in range(20_000)]
    layout = "Reply {:07}. {} {} {}\n\n**What to do**\n\n- {}\n- {}\n- {}\n\n{} {} {} {}\n\n" + "{} " * 20
    prompt = ""
    for number in range(size):
        if number % SYSTEMS == 0:
            prompt = " ".join(chance.choices(sentences, k=4))
        text = layout.format(number, *chance.choices(sentences, k=30))[: CHARACTERS + chance.randint(-300, 300)]
        gold = LABELS[number // SYSTEMS % len(LABELS)]
        yield {"key": str(number), **name_response(number), "gold": gold, "prompt": prompt, "response": text.strip()}


def check_export(length: int, size: int) -> None:
    if length < size * CHARACTERS:
        raise RuntimeError(f"An export of {length:,} bytes cannot hold {size:,} responses")
