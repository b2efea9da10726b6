"""A kind of field that the product lacks, to show that one module and a place in `KINDS` are all that a kind needs."""

import math
from typing import Literal

import numpy as np

from annotation.codebook import NO_ANSWER, Field

SCORE = '[[fields]]\nkey = "score"\nscale = "interval"\nrange = [-10, 10]\ntolerance = 3\n'


class NumberField(Field):
    """Its final value is the coders' mean. Values count from the bottom of the range, so that none is negative."""

    scale: Literal["interval"]
    range: tuple[float, float]
    tolerance: float = math.inf
    dtype = "float64"

    @classmethod
    def claims(cls, table):
        return table.get("scale") == "interval"

    @property
    def domain(self):
        return (self.typed,)

    @property
    def typed(self):
        return "A number from {:g} to {:g}".format(*self.range)

    @property
    def reply_format(self):
        return "a number"

    @property
    def no_answer(self):
        return math.inf

    def match(self, text):
        try:
            return f"{float(text):g}" if self.range[0] <= float(text) <= self.range[1] else None
        except ValueError:
            return super().match(text)

    def match_json(self, given):
        return self.match(str(given))

    def suggest(self, text):
        return f"{self.typed} is needed."

    def encode(self, code):
        return self.no_answer if code == NO_ANSWER else float(code) - self.range[0] if self.match(code) else None

    def decode(self, value):
        return NO_ANSWER if value == self.no_answer else f"{value + self.range[0]:g}"

    def distance(self, first, second):
        gap = np.subtract(first, second, out=np.zeros(len(first)), where=first != second)
        return np.minimum(abs(gap) / (self.range[1] - self.range[0]), 1)

    def settle(self, votes):
        lowest, highest = votes.find_range()
        means = np.bincount(votes.rows, votes.values, votes.size) / np.maximum(votes.counts, 1)
        return means, np.where(highest <= lowest + self.tolerance, votes.counts, 0)

    def build_json_schema(self):
        return {"anyOf": [{"type": "number"}, {"enum": [NO_ANSWER]}]}

    def list_prompt_lines(self):
        return [f"- {self.typed}"]


def register(monkeypatch):
    from annotation.codebook import schema

    monkeypatch.setattr(schema, "KINDS", [NumberField, *schema.KINDS])
