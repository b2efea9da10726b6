"""Two demos over one task, to turn a club's notice into a message: ratings, and pairs. Both judges like length."""

import tomllib
from random import Random
from typing import NamedTuple

from django.conf import settings

from adjudica.demo.simulation import JUDGE, SWAPPED, TRUTH, Row, Simulation

_FOLDER = settings.FIXTURES / "demo-kinds"
_SYSTEMS = {"alder": (0.9, 0), "birch": (0.72, 1), "cedar": (0.55, 4)}
"""How often each gets a detail across, and about how many sentences of padding it adds."""
_MISSTATED = 0.3  # of the details that do not get across
_FOR_PADDING, _FOR_FIRST_PLACE, _TIE = 0.55, 0.4, 0.6  # in points of the rating


class _Message(NamedTuple):
    text: str
    rating: int
    appeal: float
    """The rating as the judge sees it."""


class _Notice:
    def __init__(self, parts: Row, rng: Random) -> None:
        self._parts, self._rng = parts, rng
        self._club = rng.choice(parts["clubs"])
        self._options = {key: self._club.get(key) or each["options"] for key, each in parts["details"].items()}
        self._details = {key: rng.choice(options) for key, options in self._options.items()}
        self.prompt = parts["prompt"].format(**self._club | self._details, reason=rng.choice(parts["reasons"]))

    def write_message(self, system: str) -> _Message:
        (care, wordiness), rng = _SYSTEMS[system], self._rng
        sentences, rating = [rng.choice(self._parts["openings"]).format(**self._club)], 1
        for key, value in self._details.items():
            if rng.random() < care:
                rating += 1
            elif rng.random() < _MISSTATED:
                value = rng.choice([other for other in self._options[key] if other != value])
            else:
                continue
            sentences.append(rng.choice(self._parts["details"][key]["sentences"]).format(value))
        padding = rng.sample(self._parts["padding"], max(0, wordiness + rng.choice((-1, 0, 0, 1))))
        appeal = rating + _FOR_PADDING * (len(padding) - 1) + rng.gauss(0, 0.25)
        return _Message(" ".join(sentences + padding), rating, appeal)


def _write_notices(rng: Random, count: int) -> list[tuple[Row, _Notice]]:
    parts = tomllib.loads((_FOLDER / "notices.toml").read_text(encoding="utf-8"))
    notices = [_Notice(parts, rng) for _ in range(count)]
    return [({"item": f"notice-{number:03}", "prompt": each.prompt}, each) for number, each in enumerate(notices, 1)]


def simulate_ratings(rng: Random) -> list[Row]:
    rows = []
    for item, notice in _write_notices(rng, 150):
        for system in _SYSTEMS:
            text, rating, appeal = notice.write_message(system)
            labels = {TRUTH: {"quality": str(rating)}, JUDGE: {"quality": str(min(max(round(appeal), 1), 5))}}
            rows.append(item | {"system": system, "response": text} | labels)
    return rows


def simulate_pairs(rng: Random) -> list[Row]:
    def prefer(lead: float) -> dict[str, str]:
        return {"preference": "tie" if abs(lead) < _TIE else "A" if lead > 0 else "B"}

    rows = []
    for item, notice in _write_notices(rng, 400):
        systems = rng.sample(list(_SYSTEMS), 2)
        a, b = map(notice.write_message, systems)
        sides = {"system_a": systems[0], "response_a": a.text, "system_b": systems[1], "response_b": b.text}
        lead = a.appeal - b.appeal
        verdicts = {JUDGE: prefer(lead + _FOR_FIRST_PLACE), SWAPPED: prefer(lead - _FOR_FIRST_PLACE)}
        rows.append(item | sides | verdicts | {TRUTH: prefer(a.rating - b.rating)})
    return rows


RATINGS = Simulation(
    "A rating: a judge gives higher marks to padded messages", _FOLDER / "ratings.toml", simulate_ratings, audited=50
)
PAIRS = Simulation(
    "A pair: a judge prefers the longer message, and the first", _FOLDER / "pairs.toml", simulate_pairs, audited=100
)
