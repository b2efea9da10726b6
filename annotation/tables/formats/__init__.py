"""The registry of file formats. Each module here is one, and describes itself in `FORMAT`."""

import pkgutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any, BinaryIO

from annotation.tables.cells import Remarks, repair_surrogates, simplify_value, spell_value
from annotation.tables.reading import Hints, TableFile
from annotation.tables.source import Source

UNENCODABLE = "half of a Unicode pair was replaced with \ufffd. JSON Lines keeps it as it is."


@dataclass(frozen=True)
class OutgoingTable:
    """What a format's writer is given."""

    draft: Path
    """In a working folder, where a writer may keep files of its own until it is done."""
    extension: str
    name: str
    columns: Sequence[str]
    given: Iterable[Sequence[object]]
    exact: bool
    """Text is not to be escaped for spreadsheets."""
    remarks: Remarks = field(default_factory=Remarks)

    def rows(self) -> Iterator[list[Any]]:
        for row in self.given:
            cells = zip(self.columns, row, strict=True)
            yield [value if value is None or type(value) is str else simplify_value(value) for _, value in cells]

    def flat_rows(self) -> Iterator[list[Any]]:
        """Nested values become JSON text, and all text becomes fit for UTF-8. The header counts as row 1."""
        for number, row in enumerate(self.rows(), 2):
            flat = [spell_value(value) if type(value) in (list, dict) else value for value in row]
            repaired = [repair_surrogates(value) if isinstance(value, str) else value for value in flat]
            if repaired != flat:
                self.remarks.add(UNENCODABLE, number)
            yield repaired


@dataclass(frozen=True)
class Format:
    """A file is written in the format that its extension names, and read in the one that its content shows."""

    extensions: tuple[str, ...]
    read: Callable[[Source, Hints], TableFile | None]
    """Gives None if the file holds nothing."""
    write: Callable[[BinaryIO, OutgoingTable], None]
    signature: bytes | None = None
    """A pattern for a binary file's first bytes."""
    opening: str | None = None
    """A pattern for a text file's first characters. The format with an empty one takes the files that are left."""


def list_formats() -> list[Format]:
    return [import_module(f"{__name__}.{module.name}").FORMAT for module in pkgutil.iter_modules(__path__)]


def list_extensions() -> list[str]:
    return [extension for format in list_formats() for extension in format.extensions]
