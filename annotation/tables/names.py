"""Column names that are distinct, and file names that are safe everywhere."""

import re
import unicodedata
from collections.abc import Sequence
from hashlib import sha256

from annotation.errors import Refusal
from annotation.matching import fold_name
from annotation.tables import limits

_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d) *(\.|$)", re.IGNORECASE)
_FILE_NAME_BYTES = 180


def check_columns(columns: Sequence[str], where: str) -> None:
    if len(columns) > limits.MAX_COLUMNS:
        raise Refusal(f"{where}: there are more than {limits.MAX_COLUMNS:,} columns. Give each record its own row.")
    seen: dict[str, str] = {}
    for column in columns:
        folded = fold_name(column)
        if folded in seen:
            spelling = "" if seen[folded] == column else f" (also spelled {seen[folded][:80]!r})"
            raise Refusal(f"{where}: the column name {column[:80]!r} is repeated{spelling}. Rename or remove one.")
        seen[folded] = column


def safe_file_names(names: Sequence[str]) -> dict[str, str]:
    """A file name (without extension) for each name: distinct even where case is ignored, whatever the order given."""
    chosen: dict[str, str] = {}
    taken: set[str] = set()
    # Names that are safe already choose first, so that they stay as they are.
    for name in sorted(set(names), key=lambda name: (_make_safe(name) != name, name)):
        candidate = stem = _make_safe(name)
        while (key := unicodedata.normalize("NFKD", candidate.upper().casefold())) in taken:
            digest = sha256((name + candidate).encode(errors="surrogatepass")).hexdigest()
            candidate = f"{stem}-{digest[:6]}"
        taken.add(key)
        chosen[name] = candidate
    return {name: chosen[name] for name in names}


def _make_safe(name: str) -> str:
    kept = "".join(c if unicodedata.category(c)[0] in "LMN" or c in " ._-+@=,()" else "_" for c in name)
    kept = kept.encode()[:_FILE_NAME_BYTES].decode(errors="ignore")
    kept = re.sub(r"^[ .\-]+|[ .]+$|\.{2,}", "_", kept)
    return f"_{kept}" if not kept or _DEVICE.match(kept) else kept
