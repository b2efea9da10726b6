"""What an output may never replace."""

import hashlib
import json
import re
import sqlite3
import tomllib
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Literal

from django.conf import settings

from annotation.errors import Refusal
from annotation.models import Study
from annotation.storage.database import KEPT_COPY, MARKER
from annotation.storage.files import DATABASE_SIGNATURES, SQLITE_PARTS, read_start
from annotation.storage.outputs import Outputs, all_or_none
from annotation.storage.scratch import SCRATCH, find_scratch, sweep_scratch
from annotation.workbooks.layout import SKIP, UNSURE

Kind = Literal["results", "archive", "backup", "workbook"]
_DATABASE, _RECEIPTS = "adjudica.sqlite3", "receipts"
_OWN = (_DATABASE, "secret-key", "secret-key.lock", "address", MARKER, "locks", _RECEIPTS, SCRATCH)
_OWN_NAME = re.compile(f"({'|'.join([*map(re.escape, _OWN), KEPT_COPY])})({'|'.join(SQLITE_PARTS)})", re.IGNORECASE)
_WORKBOOK_HEADER = re.compile(rf"[^\n]*\b{UNSURE}\W{{1,3}}{SKIP}\b".encode())
_PEEKED_BYTES = 1 << 18
_BAD_ZIP = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError, RuntimeError)


@contextmanager
def protecting(
    study: Study | None, kind: Kind = "results", *, inputs: Collection[Path | None] = ()
) -> Iterator[Outputs]:
    """Open this around whatever writes to a path that a user chose. `inputs` are the files that the command reads."""

    def guard(path: Path) -> None:
        # First, because merely closing the live database's file would drop SQLite's locks on it.
        if _is_own(path):
            raise Refusal(f"{path} is one of the data folder's own files. Choose another name or folder.")
        if path.exists() and (what := _describe_protected(path, study, kind, inputs)):
            raise Refusal(f"{path} {what}, so nothing was written. Choose another name or folder, or move it away.")

    sweep_scratch()
    with all_or_none(guard, find_scratch()) as outputs:
        yield outputs
    if kind == "results":
        for place in outputs.whole:
            _leave_receipt(place)


def _is_own(path: Path) -> bool:
    home, place = settings.HOME, path.resolve()
    for named in (place, path.parent.resolve() / path.name):
        for entry in (named, *named.parents):
            in_data_folder = _is_same(entry.parent, home) or (entry.parent / MARKER).exists()
            if in_data_folder and _OWN_NAME.fullmatch(entry.name) and not _is_in_scratch_folder(named):
                return True
    if str(place) in (f"{(home / _DATABASE).resolve()}{part}" for part in SQLITE_PARTS):
        return True  # the database may be a link to another disk
    own = [*(file for file in home.iterdir() if _OWN_NAME.fullmatch(file.name)), *home.glob("locks/*")]
    return place.exists() and any(_is_same(place, file) for file in own)


def _is_same(one: Path, other: Path) -> bool:
    return one.exists() and other.exists() and one.samefile(other)


def _is_in_scratch_folder(place: Path) -> bool:
    """Where downloads are built."""
    scratch = (settings.HOME / SCRATCH).resolve()
    return any(each.name == "files" and each.parent.parent == scratch and each.is_dir() for each in place.parents)


def _describe_protected(path: Path, study: Study | None, kind: Kind, inputs: Collection[Path | None]) -> str | None:
    if kind == "workbook":
        return "may hold a coder's work (File exists)"
    if any(file and _is_same(path, file) for file in inputs):
        return "is a file that this command reads"
    from annotation.importing.history import find_importer  # which loads the importer, and so NumPy

    written_at = _read_receipt(path.resolve())
    if imported := find_importer(path, study, written_at):
        return imported
    if written_at:
        return None
    start = read_start(path, _PEEKED_BYTES)
    if start.startswith(tuple(DATABASE_SIGNATURES.values())):
        if kind != "backup":
            return "is a backup or a database"
        return "is another program's database" if _is_foreign_database(path) else None
    if archived := _name_archived_study(path):
        is_earlier = kind == "archive" and study and study.name == archived
        return None if is_earlier else f"is an archive of the study {archived}"
    if _is_workbook(path, start):
        return "is a coder's workbook"
    if _is_toml(path, start):
        return "is a codebook or another TOML file"
    # These two take any name, so no extension says that the file was meant.
    return f"is not an earlier {kind}" if start and kind in ("archive", "backup") else None


def _is_foreign_database(path: Path) -> bool:
    """A dump or a damaged file counts as an earlier backup."""
    with suppress(sqlite3.Error), closing(sqlite3.connect(f"{path.resolve().as_uri()}?immutable=1", uri=True)) as other:
        return not other.execute("SELECT 1 FROM sqlite_master WHERE name = 'annotation_study'").fetchone()
    return False


def _read_member(path: Path, member: str) -> bytes:
    with suppress(*_BAD_ZIP), zipfile.ZipFile(path) as archive, archive.open(member) as file:
        return file.read(_PEEKED_BYTES)
    return b""


def _name_archived_study(path: Path) -> str | None:
    with suppress(KeyError, TypeError, ValueError, RecursionError):
        if "adjudica" in (manifest := json.loads(_read_member(path, "manifest.json"))):
            return str(manifest["study"])
    return None


def _is_workbook(path: Path, start: bytes) -> bool:
    """By its sheets, or its header if it was saved as CSV."""
    sheets = _read_member(path, "xl/workbook.xml")
    return b'name="Coding"' in sheets or bool(_WORKBOOK_HEADER.match(start.replace(b"\0", b"")))


def _is_toml(path: Path, start: bytes) -> bool:
    with suppress(ValueError, RecursionError):
        return path.resolve().suffix.lower() == ".toml" or "fields" in tomllib.loads(start.decode("utf-8-sig"))
    return False


def _name_receipt(place: Path) -> Path:
    return Path(settings.HOME, _RECEIPTS, hashlib.sha256(bytes(place)).hexdigest())


def _describe_state(place: Path) -> str:
    found = place.stat()
    return f"{found.st_size} {found.st_mtime_ns}"


def _leave_receipt(place: Path) -> None:
    """An export can have the name and header of an imported file, or its very bytes, and must still be replaceable."""
    with suppress(OSError):
        if not _is_in_scratch_folder(place):
            (receipt := _name_receipt(place)).parent.mkdir(exist_ok=True)
            receipt.write_text(_describe_state(place))


def _read_receipt(place: Path) -> float | None:
    """When this file was written as an output, if it has not changed since."""
    with suppress(OSError):
        if (receipt := _name_receipt(place)).read_text() == _describe_state(place):
            return receipt.stat().st_mtime
    return None
