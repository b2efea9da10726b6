"""Finds the trials of a job, in its folder or its zip, and opens their files."""

import json
import posixpath
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from annotation.errors import Refusal
from annotation.tables import limits
from annotation.tables.cells import repair_text
from annotation.tables.source import check_unpacked_size

_MEMBER = re.compile(r"((?:.*/)?[^/]+__[^/]+)/(?:config\.json|result\.json|verifier/.*|agent/.*)")
_UNREADABLE = (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error)


class NotJson(Refusal):
    """The file was read, and does not parse."""


@dataclass(frozen=True)
class TrialFolder:
    name: str
    job: str
    open_file: Callable[[str], IO[bytes]]

    @property
    def task(self) -> str:
        return self.name.rpartition("__")[0]

    def refuse(self, file: str, cause: str, kind: type[Refusal] = Refusal) -> Refusal:
        """Removing the trial is no remedy: it would change the system's scores."""
        remedy = "Copy the trial again, or mend that file."
        return kind(f"{self.job}: {self.name}/{file} {cause}. {remedy}\nNothing was imported.")

    def read_text(self, file: str) -> str | None:
        try:
            with self.open_file(file) as stream:
                data = stream.read(limits.MAX_FIELD_CHARACTERS + 1)
        except (FileNotFoundError, KeyError):
            return None
        except _UNREADABLE as error:
            raise self.refuse(file, f"cannot be read ({error})") from error
        if len(data) > limits.MAX_FIELD_CHARACTERS:
            raise self.refuse(file, f"is over the limit of {limits.MAX_FIELD_CHARACTERS:,} bytes")
        return repair_text(data.decode("utf-8-sig", "replace"))

    def read_json(self, file: str) -> dict[str, Any] | None:
        if (text := self.read_text(file)) is None:
            return None
        try:
            value = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise self.refuse(file, f"is not valid JSON ({error})", NotJson) from error
        if not isinstance(value, dict):
            raise self.refuse(file, "is not a JSON object")
        return value

    def try_json(self, file: str) -> dict[str, Any]:
        """For a file that only fills a gap, and so is no reason to refuse a job."""
        try:
            return self.read_json(file) or {}
        except Refusal:
            return {}


@contextmanager
def open_trials(path: Path, job: str) -> Iterator[list[TrialFolder]]:
    """None for a file that is not a zip of trials, which is left to the table readers."""
    if path.is_dir():
        yield _list_folder(path, job)
    elif archive := _open_zip(path):
        with archive:
            yield _list_zip(archive, job)
    else:
        yield []


def _list_folder(path: Path, job: str) -> list[TrialFolder]:
    def describe(folder: Path) -> TrialFolder:
        return TrialFolder(repair_text(folder.name), job, lambda file: (folder / file).open("rb"))

    folders = [folder for folder in sorted(path.glob("?*__?*")) if folder.is_dir()]
    if not folders:
        raise Refusal(
            f"{job} is a folder, and holds no trial folder named like TASK__SUFFIX. "
            "Name a job's own folder, or the files inside it instead."
        )
    return [describe(folder) for folder in folders]


def _open_zip(path: Path) -> zipfile.ZipFile | None:
    try:
        return zipfile.ZipFile(path) if path.is_file() else None
    except (*_UNREADABLE, ValueError):
        return None


def _list_zip(archive: zipfile.ZipFile, job: str) -> list[TrialFolder]:
    def describe(folder: str) -> TrialFolder:
        def open_file(file: str) -> IO[bytes]:
            return archive.open(members[posixpath.normpath(posixpath.join(folder, file))])

        return TrialFolder(folder.rpartition("/")[2], job, open_file)

    members = {posixpath.normpath(member.filename.replace("\\", "/")): member for member in archive.infolist()}
    found = (_MEMBER.fullmatch(name) for name in members if not name.startswith("__MACOSX/"))
    folders = {match[1] for match in found if match}
    # A job's own folder may be named like a trial's, and hold a config.json too.
    folders -= {folder.rpartition("/")[0] for folder in folders}
    if folders:
        size = sum(member.file_size for member in members.values())
        check_unpacked_size(size, sum(member.compress_size for member in members.values()), job)
    return [describe(folder) for folder in sorted(folders)]
