"""Codebooks: instructions, fields, labels, rules and rates. No Django."""

from annotation.codebook.choice import ChoiceField, as_choice
from annotation.codebook.fields import MET, NO_ANSWER, NOT_MET, Field, Label
from annotation.codebook.links import Rule
from annotation.codebook.multiple import NONE, MultipleField
from annotation.codebook.number import NumberField
from annotation.codebook.parsing import parse_codebook, read_codebook_text
from annotation.codebook.rubric import CriterionField, RubricScore
from annotation.codebook.schema import Codebook

__all__ = [
    "MET",
    "NONE",
    "NOT_MET",
    "NO_ANSWER",
    "ChoiceField",
    "Codebook",
    "CriterionField",
    "Field",
    "Label",
    "MultipleField",
    "NumberField",
    "RubricScore",
    "Rule",
    "as_choice",
    "parse_codebook",
    "read_codebook_text",
]
