"""A row's id: its assignment's key, the codebook's version, and a fingerprint of the text beside it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256

from annotation.tables.names import strip_name
from annotation.text import normalize

_ID = re.compile(r"'?r-([0-9a-f]{24})-(\d{1,6})-([0-9a-f]{6})([0-9a-f]{4})")


@dataclass(frozen=True)
class RowId:
    key: str
    version: int
    letters: str
    ascii_letters: str

    def __str__(self) -> str:
        # The leading letter keeps a spreadsheet from reading a number or a date.
        return f"r-{self.key}-{self.version}-{self.letters}{self.ascii_letters}"

    def fits(self, texts: Sequence[str]) -> bool:
        """Whether this id was written beside these texts."""
        letters, ascii_letters = _fingerprint(texts)
        # Excel's plain CSV writes ? for each character outside its code page.
        whole = "".join(texts)
        damaged = "?" in whole and whole.encode("cp1252", "replace").decode("cp1252") == whole
        return letters == self.letters or (damaged and ascii_letters == self.ascii_letters)


def make_id(key: str, version: int, texts: Sequence[str]) -> RowId:
    return RowId(key, version, *_fingerprint(texts))


def parse_id(text: str) -> RowId | None:
    found = _ID.fullmatch(strip_name(text).lower())
    return RowId(found[1], int(found[2]), found[3], found[4]) if found else None


def _fingerprint(texts: Sequence[str]) -> tuple[str, str]:
    """Of letters and digits alone, because saving changes spaces, quotes and line ends."""
    kept = "|".join("".join(filter(str.isalnum, normalize("NFC", text))) for text in texts)
    whole = normalize("NFKC", kept).casefold().encode()
    return sha256(whole).hexdigest()[:6], sha256(kept.encode("ascii", "ignore").lower()).hexdigest()[:4]
