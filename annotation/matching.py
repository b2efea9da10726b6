"""The one rule by which spellings match: in any Unicode form, numbers by value, and an exact match first. No Django.

Columns and labels also ignore case and spacing. An attribute's value and a rater's name do not, and ids are exact.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache

from annotation.text import normalize

_INVISIBLE = re.compile("[\ufeff\u200b\u200e\u200f\u2060]")
_WORD_BREAK = re.compile(r"[\s_.\-\u2010-\u2015]+|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
# A decimal comma needs a fraction after it: 1,0 and 1,000 may be a list and a thousand.
_NUMBER = re.compile(r"([-+−–]?)(?=\.?[0-9])([0-9]*)(?:\.([0-9]*)|,([1-9][0-9]?|0[1-9]))?")
_PLAIN_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?(e[-+]?[0-9]{1,2})?")
_THOUSANDS = re.compile(r"[-+−–]?[1-9][0-9]{0,2},[0-9]{3}")
_WHOLE = re.compile(r"(?:\+|(-))?(0|[1-9][0-9]*)(?:\.0+)?")


def strip_name(name: str) -> str:
    return _INVISIBLE.sub("", name).strip()


@lru_cache(maxsize=4096)
def fold_name(name: str) -> str:
    """`Prefix ID`, `PREFIX_ID`, `prefix-id` and `prefixId` all give `prefix_id`. Other punctuation is kept."""
    return _WORD_BREAK.sub("_", strip_name(normalize("NFKC", name))).casefold()


def fold_words(text: str) -> str:
    """Any case and spacing, and a spreadsheet's 1.0 for 1. No two labels of a field are the same by this."""
    return re.sub(r"^(-?\d+)\.0+$", r"\1", " ".join(text.replace("_", " ").split()).casefold())


def fold_label(text: str) -> str:
    """Also any Unicode form, and `+1`, `01` and `1.00` for 1."""
    words = fold_words(strip_name(normalize("NFKC", text))).replace("’", "'")
    if not (number := _NUMBER.fullmatch(words)):
        return words
    sign, whole, fraction = number[1], number[2].lstrip("0") or "0", (number[3] or number[4] or "").rstrip("0")
    size = f"{whole}.{fraction}" if fraction else whole
    return size if sign in ("", "+") or size == "0" else f"-{size}"


def read_number(text: str) -> float | None:
    """A number in any of those spellings, or as a spreadsheet writes a very small one, or with any decimal comma."""
    folded = fold_label(text[:100])
    if not may_be_thousands(folded):
        folded = fold_label(folded.replace(",", "."))
    return float(folded) if _PLAIN_NUMBER.fullmatch(folded) else None


def may_be_thousands(text: str) -> bool:
    return _THOUSANDS.fullmatch(text) is not None


def fold_value(text: str) -> str:
    """Only whole numbers go by value, because 3.1 and 3.10 may be two versions, and 007 is an id."""
    whole = _WHOLE.fullmatch(text)
    return (whole[1] or "") + whole[2] if whole else normalize("NFC", text)


def is_whole_number(text: str) -> bool:
    return _WHOLE.fullmatch(text) is not None


def find_spelling(text: str, known: Iterable[str], fold: Callable[[str], str] = fold_value) -> str | None:
    """The one of `known` that the text means. None if there is none, or if there are several and none is exact."""
    if text in (known := list(known)):
        return text
    wanted = fold(text)
    alike = {name for name in known if fold(name) == wanted}
    return alike.pop() if len(alike) == 1 else None


class LabelIndex:
    """What each spelling of a label means. `+1` is `1`, unless both are labels."""

    def __init__(self, meanings: Mapping[str, str]) -> None:
        self._close = {fold_words(spelling): meaning for spelling, meaning in meanings.items()}
        self._loose: dict[str, str | None] = {}
        for spelling, meaning in meanings.items():
            if self._loose.setdefault(folded := fold_label(spelling), meaning) != meaning:
                self._loose[folded] = None

    def find(self, text: str) -> str | None:
        return self._close.get(fold_words(text)) or self._loose.get(fold_label(text))
