"""Between data frames and the arrays that figures are computed from."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tomli_w
from numpy.typing import NDArray

from adjudica.resources import FIXTURES
from annotation.codebook import NONE, ChoiceField, Codebook, Field, MultipleField, parse_codebook, read_codebook_text
from annotation.codebook.multiple import SEPARATOR
from annotation.errors import Refusal, suggest
from scoring.figures.definitions import make_key
from scoring.figures.rows import Group, Place
from scoring.stats.arrays import FAILED, MISSING, Bools, Ints, widen
from scoring.stats.scores import AnswerKey

CodebookSource = str | PathLike[str] | Sequence[str | int] | Mapping[str, Any]


class AdjudicaWarning(UserWarning):
    """A caution about figures, such as that they are incomplete."""


def read_codebook(source: CodebookSource, ordinal: bool) -> Codebook:
    if ordinal and isinstance(source, str | PathLike | Mapping):
        raise Refusal("A codebook file gives its own scale. Leave `ordinal` out.")
    if isinstance(source, Mapping):
        book = dict(source) if {"fields", "rubric"} & set(source) else {"fields": [{"key": "label", **source}]}
        try:
            return parse_codebook(tomli_w.dumps(book), "The codebook")
        except TypeError as error:
            raise Refusal(f"A codebook holds only texts, numbers, lists and dictionaries: {error}.") from None
    if isinstance(source, str | PathLike):
        built_in = FIXTURES / "codebooks" / f"{source}.toml"
        return parse_codebook(read_codebook_text(built_in if built_in.is_file() else Path(source)), str(source))
    field = {"key": "label", "scale": "ordinal" if ordinal else "nominal", "labels": [str(code) for code in source]}
    return parse_codebook(tomli_w.dumps({"fields": [field]}), "The list of labels")


def read_cells(frame: pd.DataFrame, column: str) -> list[Any]:
    if (count := list(frame.columns).count(column)) != 1:
        hint = "Rename one." if count else suggest(str(column), map(str, frame.columns))
        raise Refusal(f"The data frame has {count or 'no'} column{'s' * bool(count)} named {column!r}. {hint}")
    return list(frame[column].tolist())


def read_texts(frame: pd.DataFrame, column: str) -> list[str]:
    """A missing value is the empty text."""
    return list(map(spell, read_cells(frame, column)))


def is_list(value: Any) -> bool:
    return isinstance(value, list | tuple | set | np.ndarray)


def spell(value: Any) -> str:
    if is_list(value):
        return "/".join(map(spell, value))
    return "" if pd.isna(value) else str(value).strip()


def read_labels(frame: pd.DataFrame, column: str, field: Field, *, from_mapper: bool) -> NDArray[Any]:
    """The field's values. Off the list, a mapper's label is a failure and a person's is refused.

    People's numbers may be means, and so may fall between the labels.
    """
    field, texts = field if from_mapper else field.for_decisions, read_texts(frame, column)
    values: dict[str, float | None] = {"": MISSING}
    if isinstance(field, MultipleField):
        cells = zip(frame[column].tolist(), texts, strict=True)
        texts = [(SEPARATOR.join(map(spell, c)) or NONE) if is_list(c) else text for c, text in cells]
    for text in dict.fromkeys(filter(None, texts)):
        if not (code := field.match(text)) and not from_mapper:
            what = "on the scale" if field.averages else "a label"
            raise Refusal(f"In the column {column!r}, {text[:80]!r} is not {what}. {field.suggest(text[:200])}")
        values[text] = field.encode(code) if code else FAILED
    return widen(np.array([values[text] for text in texts], field.dtype))


def read_gold(frame: pd.DataFrame, column: str, field: ChoiceField) -> AnswerKey:
    texts = read_texts(frame, column)
    rows = {text: row for row, text in enumerate(dict.fromkeys(texts))}
    accepted = [np.isin(field.codes, field.parse_gold(text) if text else []) for text in rows]
    return make_key(field, accepted, np.array([rows[text] for text in texts]))


def read_flags(frame: pd.DataFrame, column: str) -> Bools:
    texts = [text.casefold() for text in read_texts(frame, column)]
    if odd := set(texts) - {"", "true", "false", "1", "0", "1.0", "0.0"}:
        raise Refusal(f"The column {column!r} must be true or false, and holds {min(odd)[:80]!r}.")
    return np.array([text in ("true", "1", "1.0") for text in texts], bool)


def read_where(where: Any) -> Mapping[str, Any]:
    if not isinstance(where or {}, Mapping):
        raise Refusal('Give `where` a dictionary, such as {"condition": "natural"}.')
    return where or {}


def read_contrast(contrast: Any) -> list[str]:
    if not isinstance(contrast, list | tuple) or len(contrast) != 3:
        raise Refusal('Give `contrast` a name and two of its values, such as ("condition", "natural", "forced").')
    return list(map(spell, contrast))


def number_rows(frame: pd.DataFrame, columns: Sequence[str]) -> Ints:
    seen: dict[tuple[str, ...], int] = {}
    keys = zip([""] * len(frame), *(read_texts(frame, column) for column in columns), strict=True)
    return np.array([seen.setdefault(key, len(seen)) for key in keys], np.int64)


def read_cases(frame: pd.DataFrame, case: str | None) -> Ints:
    """The named column, else `case`, else `item`. A row with none is a case of its own."""
    columns = [read_texts(frame, name) for name in ([case] if case else ["case", "item"]) if case or name in frame]
    seen: dict[tuple[int, object], int] = {}
    keys = (next(((n, c[row]) for n, c in enumerate(columns) if c[row]), (-1, row)) for row in range(len(frame)))
    return np.array([seen.setdefault(key, len(seen)) for key in keys], np.int64)


def group_by(frame: pd.DataFrame, slots: Mapping[str, str]) -> list[Group]:
    """`slots` gives the column for each of system, condition and group that is used."""
    rows: dict[tuple[str, ...], list[int]] = {}
    for row, key in enumerate(zip([""] * len(frame), *(read_texts(frame, c) for c in slots.values()), strict=True)):
        rows.setdefault(key[1:], []).append(row)
    blanks = {"system": "(none)", "group": "(none)"}
    return [
        Group(
            np.array(rows[key]),
            Place(**{slot: name or blanks.get(slot) for slot, name in zip(slots, key, strict=True)}),
        )
        for key in sorted(rows)
    ]


def to_frame(rows: Iterable[Mapping[str, Any]], cautions: list[str]) -> pd.DataFrame:
    return attach_cautions(pd.DataFrame(list(rows)), cautions, stacklevel=5)


def attach_cautions(frame: pd.DataFrame, cautions: list[str], stacklevel: int) -> pd.DataFrame:
    frame.attrs["warnings"] = cautions
    for caution in cautions:
        warnings.warn(caution, AdjudicaWarning, stacklevel=stacklevel)
    return frame
