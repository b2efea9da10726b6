"""What writing and reading the coding sheet must agree on: its headings, and the id of each row."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256

from annotation.codebook import Codebook
from annotation.matching import strip_name
from annotation.tables import fold_name
from annotation.text import normalize

NUMBER, PROMPT, RESPONSE = "Number", "Prompt", "Response"
NOTE, UNSURE, SKIP, ID = "Note", "Unsure", "Skip reason", "ID"
CRITERION, GRADE = "Criterion", "Grade"
SIDES = ("Response A", "Response B")
FIXED = (NUMBER, PROMPT, RESPONSE, NOTE, UNSURE, SKIP, ID)
_ID = re.compile(r"'?r-([0-9a-f]{24})-(\d{1,6})-([0-9a-f]{6})([0-9a-f]{4})(?:-c([1-9]\d{0,6}))?")
_PICTURES = {code: 0x2400 + code for code in range(32) if chr(code) not in "\t\n"}
_NOT_XML = re.compile("[\ud800-\udfff\ufffe\uffff]")


def show_controls(text: str) -> str:
    """A workbook cannot hold control characters, so each becomes its Unicode picture, such as ␛."""
    return _NOT_XML.sub("\ufffd", re.sub(r"\r\n?", "\n", text).translate(_PICTURES))


class Layout:
    """The headings of the coding sheet. A field has a column, and a criterion has a row under its response.

    Release 1 gave each criterion a column too, and its workbooks are read as `wide`.
    """

    def __init__(self, codebook: Codebook, *, wide: bool = False) -> None:
        self.criteria = [] if wide else codebook.criteria
        self.grading = [CRITERION, GRADE] if self.criteria else []
        fields = codebook.fields if wide else codebook.non_criteria
        named = [("field", n, f.title) for n, f in enumerate(fields, 1)]
        named += [("panel", n, panel.title) for n, panel in enumerate(codebook.panels, 1)]
        responses = {"prompt": (), "response": (RESPONSE,), "pair": SIDES}[codebook.subject]
        headings = _tell_apart(named, [*{*FIXED, *responses}, *self.grading])
        self.noun = codebook.unit
        self.fields = dict(zip(headings, fields, strict=False))
        self.panels = dict(zip(headings[len(fields) :], codebook.panels, strict=True))
        self.texts = [PROMPT, *self.panels, *responses]
        self.hashed = self.texts + self.grading[:1]
        """The columns that a row's id vouches for."""
        self.answers = [*self.grading[1:], *self.fields, NOTE, UNSURE, SKIP]


def _tell_apart(named: list[tuple[str, int, str]], fixed: list[str]) -> list[str]:
    """A title that another column shares gets its kind and number."""
    titles = [show_controls(" ".join(title.split())) for _, _, title in named]
    uses = Counter(map(fold_name, [*fixed, *titles]))
    return [
        title if title and uses[fold_name(title)] == 1 else f"{title} ({kind} {number})"
        for (kind, number, _), title in zip(named, titles, strict=True)
    ]


@dataclass(frozen=True)
class RowId:
    """Its assignment's key, the codebook's version, and hashes of the text beside it."""

    key: str
    version: int
    hash: str
    ascii_hash: str
    criterion: int = 0
    """On a criterion's row, its position among the codebook's, from 1."""

    def __str__(self) -> str:
        # The leading letter keeps a spreadsheet from reading a number or a date.
        return f"r-{self.key}-{self.version}-{self.hash}{self.ascii_hash}" + f"-c{self.criterion}" * bool(
            self.criterion
        )

    def fits(self, texts: Sequence[str]) -> bool:
        """Whether this id was written beside these texts."""
        text_hash, ascii_hash = _hash_texts(texts, self.criterion)
        # Excel's plain CSV writes ? for each character outside its code page.
        whole = "".join(texts)
        damaged = "?" in whole and whole.encode("cp1252", "replace").decode("cp1252") == whole
        return text_hash == self.hash or (damaged and ascii_hash == self.ascii_hash)


def make_id(key: str, version: int, texts: Sequence[str], criterion: int = 0) -> RowId:
    return RowId(key, version, *_hash_texts(texts, criterion), criterion)


def parse_id(text: str) -> RowId | None:
    found = _ID.fullmatch(strip_name(text).lower())
    return RowId(found[1], int(found[2]), found[3], found[4], int(found[5] or 0)) if found else None


def _hash_texts(texts: Sequence[str], criterion: int) -> tuple[str, str]:
    """Of letters and digits alone, because saving changes spaces, quotes and line ends."""
    kept = "|".join("".join(filter(str.isalnum, normalize("NFC", text))) for text in texts)
    kept += f"|{criterion}" * bool(criterion)
    whole = normalize("NFKC", kept).casefold().encode()
    return sha256(whole).hexdigest()[:6], sha256(kept.encode("ascii", "ignore").lower()).hexdigest()[:4]
