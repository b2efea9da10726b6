"""Small rules for text that people type and read, and the hash of a JSON value."""

import hashlib
import json
import re
import unicodedata
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Literal

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
# All that is, or decomposes into, a combining mark is among these.
_MARKS = re.compile(r"(?>[^\w\0-\x7f]|[\uff9e\uff9f])++")
_MOST_MARKS = 100


def storable(text: str) -> str:
    """Neither database takes half an emoji, and PostgreSQL takes no NUL."""
    return _UNSTORABLE.sub("\ufffd", text)


def printable(text: str) -> str:
    """Users' text must not steer the terminal."""
    return "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in text)


def normalize(form: Literal["NFC", "NFKC"], text: str) -> str:
    """As `unicodedata.normalize`, which is quadratic in a run of combining marks, so a long run goes in pieces."""
    if text.isascii():
        return text
    cuts = (cut for run in _MARKS.finditer(text) for cut in range(run.start() + _MOST_MARKS, run.end(), _MOST_MARKS))
    return "".join(unicodedata.normalize(form, text[start:end]) for start, end in pairwise([0, *cuts, len(text)]))


def count_of(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def join_words(words: Sequence[str]) -> str:
    """`a, b and c`."""
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def split_names(text: str) -> list[str]:
    """Those between its commas."""
    return [name.strip() for name in text.split(",") if name.strip()]


def hash_json(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
