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
FIXED = (NUMBER, PROMPT, RESPONSE, NOTE, UNSURE, SKIP, ID)
_ID = re.compile(r"'?r-([0-9a-f]{24})-(\d{1,6})-([0-9a-f]{6})([0-9a-f]{4})")
_PICTURES = {code: 0x2400 + code for code in range(32) if chr(code) not in "\t\n"}
_NOT_XML = re.compile("[\ud800-\udfff\ufffe\uffff]")


def show_controls(text: str) -> str:
    """A workbook cannot hold control characters, so each becomes its Unicode picture, such as ␛."""
    return _NOT_XML.sub("\ufffd", re.sub(r"\r\n?", "\n", text).translate(_PICTURES))


def head_fields(codebook: Codebook) -> dict[str, str]:
    """A heading for each field key. A title that another column shares gets the field's number."""
    titles = {field.key: show_controls(" ".join(field.title.split())) for field in codebook.fields}
    uses = Counter(map(fold_name, [*FIXED, *titles.values()]))
    return {
        key: title if title and uses[fold_name(title)] == 1 else f"{title} (field {number})"
        for number, (key, title) in enumerate(titles.items(), 1)
    }


def head_texts(codebook: Codebook) -> list[str]:
    return [PROMPT] if codebook.subject == "prompt" else [PROMPT, RESPONSE]


@dataclass(frozen=True)
class RowId:
    """Its assignment's key, the codebook's version, and hashes of the text beside it."""

    key: str
    version: int
    hash: str
    ascii_hash: str

    def __str__(self) -> str:
        # The leading letter keeps a spreadsheet from reading a number or a date.
        return f"r-{self.key}-{self.version}-{self.hash}{self.ascii_hash}"

    def fits(self, texts: Sequence[str]) -> bool:
        """Whether this id was written beside these texts."""
        text_hash, ascii_hash = _hash_texts(texts)
        # Excel's plain CSV writes ? for each character outside its code page.
        whole = "".join(texts)
        damaged = "?" in whole and whole.encode("cp1252", "replace").decode("cp1252") == whole
        return text_hash == self.hash or (damaged and ascii_hash == self.ascii_hash)


def make_id(key: str, version: int, texts: Sequence[str]) -> RowId:
    return RowId(key, version, *_hash_texts(texts))


def parse_id(text: str) -> RowId | None:
    found = _ID.fullmatch(strip_name(text).lower())
    return RowId(found[1], int(found[2]), found[3], found[4]) if found else None


def _hash_texts(texts: Sequence[str]) -> tuple[str, str]:
    """Of letters and digits alone, because saving changes spaces, quotes and line ends."""
    kept = "|".join("".join(filter(str.isalnum, normalize("NFC", text))) for text in texts)
    whole = normalize("NFKC", kept).casefold().encode()
    return sha256(whole).hexdigest()[:6], sha256(kept.encode("ascii", "ignore").lower()).hexdigest()[:4]
