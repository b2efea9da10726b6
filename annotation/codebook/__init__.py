"""Codebooks: instructions, fields, labels, rules and rates. No Django."""

from annotation.codebook.choice import ChoiceField, as_choice
from annotation.codebook.fields import MET, NO_ANSWER, NOT_MET, Field, Label
from annotation.codebook.links import Rule
from annotation.codebook.parsing import parse_codebook, read_codebook_text
from annotation.codebook.schema import Codebook

__all__ = [
    "MET",
    "NOT_MET",
    "NO_ANSWER",
    "ChoiceField",
    "Codebook",
    "Field",
    "Label",
    "Rule",
    "as_choice",
    "parse_codebook",
    "read_codebook_text",
]
