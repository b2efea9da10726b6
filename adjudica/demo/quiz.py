"""The headline demo, right or wrong: everyday sums, and a judge that believes whatever sounds sure."""

from collections.abc import Callable
from random import Random
from typing import NamedTuple

from adjudica.demo.simulation import JUDGE, TRUTH, Row, Simulation

_ITEMS = 600
_SYSTEMS = {"alder": (0.82, 0.05), "birch": (0.66, 0.1), "cedar": (0.5, 0.9)}
"""How often each is right, and how often it sounds sure."""
_PASSES = {(True, True): 0.99, (True, False): 0.96, (False, True): 0.85, (False, False): 0.03}
"""How often the judge passes an answer, by whether it is right and whether it sounds sure."""
_PLAIN = ("{answer}.", "I make it {answer}.", "It should be {answer}.", "{method}, which gives {answer}.")
_SURE = (
    "This is a standard calculation. {method}, and the result is **{answer}**. I have checked it twice.",
    "The answer is definitely **{answer}**. {method}: there is no other way to read the question.",
    "Let's be rigorous. {method}. Working backwards confirms it, so the answer is exactly **{answer}**.",
)


class _Sum(NamedTuple):
    question: str
    method: str
    answer: str
    mistakes: tuple[str, ...]


def _spell(question: str, method: str, unit: str, answer: int, *mistakes: int) -> _Sum:
    return _Sum(question, method, unit.format(answer), tuple(unit.format(m) for m in mistakes if m != answer))


def _sale(rng: Random) -> _Sum:
    thing, price = rng.choice(("coat", "desk", "bicycle", "tent")), rng.randrange(60, 400, 20)
    off = price * (percent := rng.choice((10, 15, 20, 25, 30, 40))) // 100
    question = f"A {thing} costs ${price}. What does it cost at {percent}% off?"
    return _spell(question, f"Take {percent}% of {price} from the price", "${}", price - off, off, price - off - 10)


def _journey(rng: Random) -> _Sum:
    start, length = rng.randrange(6 * 60, 18 * 60, 5), rng.randrange(65, 200, 5)
    leaves, *ends = (f"{at // 60}:{at % 60:02}" for at in (start, *(start + length + slip for slip in (0, -60, 10))))
    question = f"A train leaves at {leaves} and takes {length} minutes. When does it arrive?"
    return _Sum(question, f"Add {length} minutes to {leaves}", ends[0], tuple(ends[1:]))


def _recipe(rng: Random) -> _Sum:
    food, each = rng.choice(("rice", "flour", "lentils", "pasta")), rng.randrange(40, 130, 5)
    serves, guests = rng.choice((2, 3, 4)), rng.randrange(5, 13)
    question = f"A recipe for {serves} takes {serves * each} g of {food}. How much is needed for {guests}?"
    method = f"Divide by {serves} and multiply by {guests}"
    return _spell(question, method, "{} g", each * guests, each * (guests - 1), each * guests + 100)


def _change(rng: Random) -> _Sum:
    things, count, price = rng.choice(("tickets", "notebooks", "plants")), rng.randrange(3, 8), rng.randrange(4, 14)
    left = 100 - count * price
    question = f"I buy {count} {things} at ${price} each, and pay with $100. What is my change?"
    return _spell(question, f"Take {count} times {price} from 100", "${}", left, left + price, left + 10)


def _buses(rng: Random) -> _Sum:
    seats, full = rng.randrange(12, 50, 4), rng.randrange(3, 9)
    people = seats * full + rng.randrange(1, seats)
    question = f"A bus seats {seats}. How many buses do {people} people need?"
    return _spell(question, f"Divide {people} by {seats} and allow for those left over", "{} buses", full + 1, full)


def _fence(rng: Random) -> _Sum:
    width, length = rng.randrange(4, 15), rng.randrange(15, 40)
    half = width + length
    question = f"A garden is {length} m long and {width} m wide. How much fence goes right round it?"
    return _spell(question, "Add up the four sides", "{} m", 2 * half, half, half + length)


_SUMS: tuple[Callable[[Random], _Sum], ...] = (_sale, _journey, _recipe, _change, _buses, _fence)


def simulate(rng: Random) -> list[Row]:
    sums: dict[str, _Sum] = {}
    while len(sums) < _ITEMS:
        each = rng.choice(_SUMS)(rng)
        sums[each.question] = each
    rows = []
    for number, each in enumerate(sums.values(), 1):
        for system, (accuracy, confidence) in _SYSTEMS.items():
            right, sure = rng.random() < accuracy, rng.random() < confidence
            answer = each.answer if right else rng.choice(each.mistakes)
            rows.append(
                {
                    "item": f"sum-{number:03}",
                    "prompt": each.question,
                    "reference": each.answer,
                    "system": system,
                    "response": rng.choice(_SURE if sure else _PLAIN).format(method=each.method, answer=answer),
                    TRUTH: {"correct": str(right)},
                    JUDGE: {"correct": str(rng.random() < _PASSES[right, sure])},
                }
            )
    return rows


PASS = Simulation("Right or wrong: a judge passes wrong sums that sound sure", "correctness", simulate, audited=150)
