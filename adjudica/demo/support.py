"""A demo of rubrics: a shop's replies to its customers, and a judge that takes a vague promise for the real thing."""

import tomllib
from itertools import product
from random import Random

from django.conf import settings

from adjudica.demo.simulation import JUDGE, TRUTH, Row, Simulation
from annotation.codebook import MET, NOT_MET

_FOLDER = settings.FIXTURES / "demo-kinds"
_SYSTEMS = {"alder": (0.85, 0.1), "birch": (0.68, 0.15), "cedar": (0.48, 0.95)}
"""How often each meets a criterion, and how often it says something vague where it does not."""
_FAULTS, _FOOLED, _SLIPS = 0.1, 0.9, 0.02


def simulate(rng: Random) -> list[Row]:
    parts, rows = tomllib.loads((_FOLDER / "support.toml").read_text(encoding="utf-8")), []
    for number, (goods, topic) in enumerate(product(parts["goods"], parts["topics"]), 1):
        item = {
            "item": f"ticket-{number:03}",
            "prompt": topic["message"].format(goods=goods, order=rng.randrange(10_000, 100_000)),
            "rubric": [{"criterion": each["criterion"], "points": each["points"]} for each in topic["criteria"]],
        }
        for system, (care, vagueness) in _SYSTEMS.items():
            sentences, truth, judged = [rng.choice(parts["greetings"])], {}, {}
            for position, each in enumerate(topic["criteria"], 1):
                met = rng.random() < (care if each["points"] > 0 else _FAULTS)
                vague = not met and "vague" in each and rng.random() < vagueness
                if met or vague:
                    sentences.append(each["met" if met else "vague"].format(goods=goods))
                seems_met = rng.random() < (_FOOLED if vague else 1 - _SLIPS if met else _SLIPS)
                key = f"criterion_{position}"
                truth[key], judged[key] = (MET if grade else NOT_MET for grade in (met, seems_met))
            rows.append(item | {"system": system, "response": " ".join(sentences), TRUTH: truth, JUDGE: judged})
    return rows


RUBRIC = Simulation("A rubric: a judge gives credit for vague promises", _FOLDER / "rubric.toml", simulate, audited=40)
