"""Values on their way in, as text that any database can store, and out, as the few types that any format holds."""

import json
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

from annotation.errors import Refusal
from annotation.matching import fold_name
from annotation.tables import limits

Cell = str | list[Any] | dict[str, Any] | None

REPLACED = "a NUL character or half of a Unicode pair was replaced with \ufffd."
_NOT_A_NUMBER = "NaN, which data frames write for a missing value, was read as empty."
# Apostrophes that are there already earn one more, which makes the escape reversible.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
FORMULA_STARTS = frozenset("'=+-@\t\r")
_RESPONSE_KEY = {"item", "case", "condition", "repeat", "gold"}


class Remarks:
    """Counts what is worth a notice, so that a thousand cases make one sentence."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._first: dict[str, int] = {}

    def add(self, remark: str, line: int) -> None:
        self._counts[remark] += 1
        self._first.setdefault(remark, line)

    def describe(self, where: Callable[[int], str]) -> Iterator[str]:
        for remark, count in self._counts.items():
            more = f" (and {count - 1:,} more)" if count > 1 else ""
            yield f"{where(self._first[remark])}{more}: {remark}"


def repair_text(text: str) -> str:
    """Replaces NUL and lone surrogates, which PostgreSQL and UTF-8 cannot hold."""
    return repair_surrogates(text).replace("\0", "\ufffd")


def repair_surrogates(text: str) -> str:
    try:
        if not text.isascii():
            text.encode()  # much faster than a search
    except UnicodeEncodeError:
        return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
    return text


def spell_scalar(value: object) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e16:
        return str(int(value))
    if isinstance(value, datetime) and value.tzinfo is None and value.time() == time():
        return value.date().isoformat()
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    return str(value)


def refuse_long_field(where: str) -> Refusal:
    return Refusal(
        f"{where}: a cell is longer than the limit of {limits.MAX_FIELD_CHARACTERS:,} characters. "
        "Look for a quote that is never closed, or shorten the cell."
    )


def refuse_deep_nesting(where: str) -> Refusal:
    return Refusal(f"{where}: values are nested more than {limits.MAX_NESTING} levels deep. Flatten the record.")


def make_cells(values: list[Any], where: Callable[[int], str], line: int, remarks: Remarks) -> list[Cell]:
    """Cells whose every scalar, however deeply nested, is text."""

    def convert(value: Any, depth: int) -> Any:
        if value is None:
            return None
        if type(value) is str and value.isascii() and "\0" not in value and len(value) <= limits.MAX_FIELD_CHARACTERS:
            return value  # most cells, which need nothing below
        if isinstance(value, dict | list | tuple):
            if depth >= limits.MAX_NESTING:
                raise refuse_deep_nesting(where(line))
            if isinstance(value, dict):
                return {convert(key, depth): convert(inner, depth + 1) for key, inner in value.items()}
            return [convert(inner, depth + 1) for inner in value]
        if isinstance(value, float) and math.isnan(value):
            remarks.add(_NOT_A_NUMBER, line)
            return None
        text = value if isinstance(value, str) else spell_scalar(value)
        if len(text) > limits.MAX_FIELD_CHARACTERS:
            raise refuse_long_field(where(line))
        if (repaired := repair_text(text)) != text:
            remarks.add(REPLACED, line)
        return repaired

    return [None if value in ("", b"") else convert(value, 0) for value in values]


def simplify_value(value: object) -> Any:
    """None, text, a boolean, a finite number, or lists and dictionaries of these."""
    if value is None or type(value) in (str, bool, int):
        return value
    if isinstance(value, float | Decimal):
        number = float(value)
        return number if math.isfinite(number) else None if math.isnan(number) else str(number)
    if isinstance(value, Mapping):
        return {str(key): simplify_value(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [simplify_value(inner) for inner in value]
    if isinstance(value, set | frozenset):
        return sorted(map(simplify_value, value), key=str)
    if isinstance(value, date | time):
        return value.isoformat()
    if hasattr(value, "tolist"):  # NumPy's numbers and arrays
        return simplify_value(value.tolist())
    return str(value)


def spell_value(value: object) -> str:
    """A simplified value as the text of one cell."""
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def is_number(value: object) -> bool:
    return type(value) in (int, float)


def escape_formula(text: str) -> str:
    """Keeps a spreadsheet from running exported text."""
    return f"'{text}" if _FORMULA.match(text) else text


def unescape_formula(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def is_own_export(columns: Iterable[str]) -> bool:
    """Whether this is the header of a wide or long export. In any other file, an apostrophe is part of the text."""
    names = set(map(fold_name, columns))
    has_key = names >= _RESPONSE_KEY and ("system" in names or names >= {"system_a", "system_b"})
    return has_key and ("final_origin" in names or names >= {"rater", "kind", "field"})
