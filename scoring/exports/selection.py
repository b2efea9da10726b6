"""Which responses an export holds, and under which names."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from annotation.codebook import Field
from annotation.codebook.rubric import POSITION
from annotation.errors import NotFound, Refusal, suggest
from annotation.jobs.progress import Progress, ignore_progress
from annotation.labels import Column, Labels, Ledger
from annotation.labels.columns import Positions
from annotation.labels.responses import COLUMNS, PAIR_COLUMNS
from annotation.matching import read_number
from scoring.exports.orders import Orders

_BATCH = 2000
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]+)?")


@dataclass(frozen=True)
class ExportOptions:
    labels: list[str] | None = None
    round: str = ""
    split: str = ""
    no_answer_as: str = ""
    pseudonyms: bool = False
    text: bool = True
    codebook_version: int | None = None
    attributes: list[str] | None = None
    finals: bool = False
    """A long table has every final label, and not only those that were decided."""


@dataclass
class Written:
    paths: list[Path]
    rows: int
    notices: list[str]


class Selection:
    def __init__(self, ledger: Ledger, options: ExportOptions, progress: Progress = ignore_progress) -> None:
        self.ledger, self.options, self.progress = ledger, options, progress
        responses = ledger.responses
        self.mask = np.ones(len(responses), bool)
        if options.round:
            self.mask &= ledger.picked(ledger.round(options.round))
        if options.split:
            if options.split not in responses.split.names:
                raise NotFound(f"There is no split {options.split!r}. {suggest(options.split, responses.split_names)}")
            self.mask &= responses.split.equals(options.split)
        if not self.mask.any():
            lack = "pair to export. Import or make" if responses.sides else "response to export. Import"
            raise Refusal(f"There is no {lack} some, or widen the selection.")
        self.orders = Orders(ledger) if responses.sides else None
        self.rows = np.flatnonzero(self.mask)
        self.fields = self._list_fields()
        self.raters = [*ledger.coders, *ledger.mappers]
        self.names = {rater: ledger.title(rater) for rater in self.raters}
        if options.pseudonyms:
            self.names |= {coder: f"anonymous_{number}" for number, coder in enumerate(ledger.coders, 1)}

    def _list_fields(self) -> Sequence[Field]:
        """Of the fields for items' own criteria, only those that these responses have."""
        codebook = self.ledger.codebook
        if not codebook.rubric:
            return codebook.fields
        used = self.ledger.criteria.fields[self.mask[self.ledger.criteria.rows]]
        return [*codebook.non_criteria, *codebook.criteria[: used.max(initial=-1) + 1]]

    def list_attributes(self, taken: Collection[str]) -> dict[str, Column]:
        """Those asked for, and those that say where a field applies: a study without them would hide its labels."""
        asked = self.options.attributes or []
        own = (*COLUMNS, *PAIR_COLUMNS) if self.orders else COLUMNS
        if clash := next((name for name in asked if name in taken and name not in own), None):
            raise Refusal(f"The table has a column {clash!r} already, so that attribute cannot be added. Leave it out.")
        read = self.ledger.responses.column
        needed = dict.fromkeys(name for field in self.fields for name in field.only if name != POSITION)
        columns = {name: read(name) for name in needed} | {n: _type_column(read(n)) for n in asked if n not in needed}
        return {name: column for name, column in columns.items() if name not in taken}

    def batches(self) -> Iterator[Positions]:
        for start in range(0, len(self.rows), _BATCH):
            self.progress("Writing responses", start, len(self.rows))
            yield self.rows[start : start + _BATCH]


class _Numbers(Column):
    """Written as numbers, or CSV would escape a negative one as a formula."""


def _type_column(column: Column) -> Column:
    """Attributes are stored as text. `007` and a long id must stay so."""
    exact = all(_NUMBER.fullmatch(name) and json.dumps(json.loads(name)) == name for name in column.names if name)
    return _Numbers(column.codes, column.names) if exact else column


def spell_label(field: Field, value: Any) -> Any:
    """A label's code. One on an interval scale is a number, so that it adds up in a spreadsheet."""
    code = field.decode(value)
    if not field.averages or (number := read_number(code)) is None:
        return code
    return int(number) if number.is_integer() else number


def tabulate_labels(field: Field, labels: Labels) -> Column:
    values, codes = np.unique(labels, return_inverse=True)
    cells = [spell_label(field, value) if value >= 0 else "" for value in values.tolist()]
    if not field.averages:
        return Column(codes, cells)
    return _Numbers(codes, ["" if cell == "" else json.dumps(cell) for cell in cells])


def spell(column: Column, rows: Positions) -> list[Any]:
    names = column.names
    if isinstance(column, _Numbers):
        return [json.loads(names[code] or "null") for code in column.codes[rows].tolist()]
    return [names[code] or None for code in column.codes[rows].tolist()]
