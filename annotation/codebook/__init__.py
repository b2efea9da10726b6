"""Codebooks: instructions, fields, labels, rules and rates. No Django."""

from annotation.codebook.choice import ChoiceField
from annotation.codebook.fields import MET, NO_ANSWER, NOT_MET, Field, Label
from annotation.codebook.links import Grouping, Rule
from annotation.codebook.measures import Measure, Rate
from annotation.codebook.parsing import parse_codebook, read_codebook_text
from annotation.codebook.schema import Codebook

__all__ = [
    "MET",
    "NOT_MET",
    "NO_ANSWER",
    "ChoiceField",
    "Codebook",
    "Field",
    "Grouping",
    "Label",
    "Measure",
    "Rate",
    "Rule",
    "parse_codebook",
    "read_codebook_text",
]
