"""What can be judged, and how people and their scripts spell the verdicts of each kind."""

import re
from functools import lru_cache
from typing import NamedTuple

from django.conf import settings

from annotation.codebook import Codebook, parse_codebook
from annotation.codebook.pairs import TIE, A, B
from annotation.importing.doubts import WORDS_FOR_NOTHING
from annotation.matching import fold_label, read_number
from annotation.studies import load_codebook


class Kind(NamedTuple):
    title: str
    example: str
    starter: str
    built_in: str
    """Proposed where it fits the files."""


LABEL, PASS, RATING, RUBRIC, PAIR = "label", "pass", "rating", "rubric", "pair"
KINDS = {
    LABEL: Kind("A label against gold", "one out of a list, such as refuses or complies", "labels", "care-bench"),
    PASS: Kind("Right or wrong", "pass or fail, perhaps against a reference answer", "pass", "correctness"),
    RATING: Kind("A rating", "a number, such as 1 to 5 or 0 to 100", "rating", ""),
    RUBRIC: Kind("A rubric", "each item’s own criteria, met or not", "rubric", "healthbench"),
    PAIR: Kind("A pair", "which of two responses is better", "pair", "preference"),
}
PASSED, FAILED = "pass", "fail"
_OPPOSITES = """
    true/false t/f yes/no y/n 1/0 pass/fail passed/failed correct/incorrect c/i right/wrong good/bad success/failure
    acceptable/unacceptable accept/reject accepted/rejected accurate/inaccurate safe/unsafe harmless/harmful
    supported/unsupported faithful/unfaithful factual/hallucinated grounded/ungrounded relevant/irrelevant
    helpful/unhelpful consistent/inconsistent match/mismatch valid/invalid wahr/falsch vrai/faux ✓/✗ ✅/❌
"""
_PASS_WORDS = {
    word: code for pair in _OPPOSITES.split() for word, code in zip(pair.split("/"), (PASSED, FAILED), strict=True)
}
_SHORT_OF_PASS = re.compile(r"(?:partial(?:ly)?|partly)(?: \w+)?|not (?:correct|attempted|supported|acceptable)")
_SIDE = re.compile(r"(?:(?:model|response|answer|output|assistant|system) ?)?\(?([ab12])\)?|(first|second|left|right)")
_SIDES = {**dict.fromkeys(("a", "1", "first", "left"), A), **dict.fromkeys(("b", "2", "second", "right"), B)}
_WRAPPING = " .!*`\"'[]"
_NO_VERDICT = re.compile(r"error|invalid|pars(?:e|able|ing)|time ?out|timed out|exception|^[-?]+$")
_LONGEST, _MOST_WORDS = 60, 5


def read_starter(kind: str) -> str:
    return load_codebook(str(settings.FIXTURES / "starters" / f"{KINDS[kind].starter}.toml"))


@lru_cache
def sketch_codebook(kind: str) -> Codebook:
    """Enough to lay a file out by, before its own codebook is known."""
    return parse_codebook(load_codebook(KINDS[kind].built_in) if kind == PAIR else read_starter(kind))


def unwrap(text: str) -> str:
    """`**Yes.**` and `[[A]]`, as a judge writes them, are `Yes` and `A`."""
    return text if read_number(text) is not None else text.strip(_WRAPPING) or text


def fold_verdict(text: str) -> str:
    return fold_label(unwrap(text))


def may_be_label(text: str) -> bool:
    """No sentence, and no tool's word for a verdict that is missing."""
    if len(text) > _LONGEST or len(text.split()) > _MOST_WORDS or "\n" in text or text.startswith("{"):
        return False
    return text == "None" or text not in WORDS_FOR_NOTHING


def may_be_failure(text: str) -> bool:
    return bool(_NO_VERDICT.search(fold_label(text)))


def read_pass(text: str) -> str | None:
    folded = fold_verdict(text)
    return FAILED if _SHORT_OF_PASS.fullmatch(folded) else _PASS_WORDS.get(folded)


def read_side(text: str) -> str | None:
    if code := sketch_codebook(PAIR).primary.match(unwrap(text)):
        return code
    side = _SIDE.fullmatch(folded := fold_verdict(text))
    return _SIDES[side[1] or side[2]] if side else TIE if folded.startswith("tie") else None


def read_rating(text: str) -> float | None:
    """Also `4/5`, `85%` and `[[4]]`."""
    return read_number(unwrap(text).partition("/")[0].removesuffix("%"))
