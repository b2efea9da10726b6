"""The one way to write a file that outlasts its command: whole or not at all. No Django.

A file is drafted in a working folder beside its place, and renamed once it is on disk. `all_or_none` does for several
files what a transaction does for rows. `annotation.protection` opens one that knows what must not be replaced.
"""

import os
import shutil
import stat
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import IO

from annotation.errors import Refusal
from annotation.storage.files import remove_abandoned, working_folder

_PREFIX, _SUFFIX = ".adjudica-", ".partial"
_DRAFTS = f"{_PREFIX}*{_SUFFIX}"
_RELEASE_1_DRAFTS = f".{'[0-9a-f]' * 16}{_SUFFIX}"
_open_group: ContextVar["Outputs | None"] = ContextVar("outputs", default=None)


@contextmanager
def write_output(path: Path, *, private: bool = False) -> Iterator[Path]:
    """Gives a draft to fill, which then takes the place of `path`. Unless `private`, a file there keeps its mode."""
    with ExitStack() as stack:
        outputs = _open_group.get() or stack.enter_context(all_or_none())
        with _refusing_os_errors(path):
            place, draft = outputs.start(path)
            draft.touch(0o600 if private else 0o666, exist_ok=False)
            yield draft
            with draft.open("r+b") as file:
                os.fsync(file.fileno())
            if not private and place.exists():
                shutil.copymode(place, draft)
        outputs.whole[place] = path, draft


def write_text(path: Path, text: str) -> None:
    if os.access(path, os.F_OK) and not os.access(path, os.W_OK):
        raise Refusal(f"{path} is read-only. Make it writable, or choose another name.")
    with write_output(path) as draft:
        draft.write_bytes(text.encode())


def open_spool(draft: Path) -> IO[bytes]:
    """A file with no name, for rows that wait while `draft` is written."""
    outputs = _open_group.get()
    return tempfile.TemporaryFile(dir=(outputs and outputs.scratch) or draft.parent)


class Outputs:
    """Files that take their places together."""

    def __init__(self, cleanup: ExitStack, guard: Callable[[Path], None] | None, scratch: Path | None) -> None:
        self._cleanup, self._guard, self.scratch = cleanup, guard, scratch
        self._folders: dict[Path, Path] = {}
        self.whole: dict[Path, tuple[Path, Path]] = {}
        """By its real place, each finished file's path as it was given, and its draft."""

    def check(self, path: Path) -> None:
        """Every file is checked anyway. Call this to refuse one before long work."""
        with _refusing_os_errors(path):
            _require_plain(path)
            if self._guard:
                self._guard(path)

    def start(self, path: Path) -> tuple[Path, Path]:
        self.check(path)
        if (place := path.resolve()) in self.whole:
            raise Refusal(f"{path} and {self.whole[place][0]} are one file. Choose another name or folder.")
        if place.parent not in self._folders:
            self._folders[place.parent] = self._make_folder(place.parent)
        return place, self._folders[place.parent] / place.name

    def _make_folder(self, parent: Path) -> Path:
        parent.mkdir(parents=True, exist_ok=True)
        sweep_drafts(parent)
        folder = self._cleanup.enter_context(working_folder(parent, _PREFIX, _SUFFIX))
        if self.scratch:  # a note of where to sweep after a kill
            with suppress(OSError):  # a backup must work when the data folder's disk is full
                self._cleanup.callback(_discard, note := self.scratch / folder.parent.name)
                note.write_bytes(os.fsencode(parent))
        return folder

    def commit(self) -> None:
        for path, _ in self.whole.values():
            self.check(path)  # again, since writing may have taken minutes
        with ExitStack() as undo:
            for place, (path, draft) in self.whole.items():
                with _refusing_os_errors(path):
                    earlier = _hold_earlier(place, draft) if len(self.whole) > 1 else None
                    draft.replace(place)
                undo.callback(_put_back, earlier, place)
            undo.pop_all()


@contextmanager
def all_or_none(guard: Callable[[Path], None] | None = None, scratch: Path | None = None) -> Iterator[Outputs]:
    """No file written inside replaces anything until all are whole. `guard` refuses the paths that must be spared."""
    with ExitStack() as cleanup:
        outputs = Outputs(cleanup, guard, scratch)
        cleanup.callback(_open_group.reset, _open_group.set(outputs))
        yield outputs
        outputs.commit()


def sweep_drafts(folder: Path) -> None:
    """Removes what killed processes were writing there."""
    with suppress(OSError):
        for outer in folder.glob(_DRAFTS):
            remove_abandoned(outer)
        for file in folder.glob(_RELEASE_1_DRAFTS):
            _discard(file)


def sweep_noted_drafts(scratch: Path) -> None:
    for note in scratch.glob(_DRAFTS):
        with suppress(OSError):
            remove_abandoned(outer := Path(os.fsdecode(note.read_bytes()), note.name))
            if not outer.exists():
                note.unlink()


@contextmanager
def _refusing_os_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Refusal(
            f"{path} cannot be written ({error.strerror or error}), so nothing was replaced. "
            "Make room, close it if it is open, or choose another place."
        ) from error


def _require_plain(path: Path) -> None:
    try:
        found = path.stat()
    except FileNotFoundError:
        return
    if stat.S_ISDIR(found.st_mode):
        raise Refusal(f"{path} cannot be written, because it is a folder. Name a file.")
    if not stat.S_ISREG(found.st_mode) or any(_is_stream(found, descriptor) for descriptor in (1, 2)):
        raise Refusal(f"{path} cannot be written, because it is a device, a pipe or where this prints. Name a file.")


def _is_stream(found: os.stat_result, descriptor: int) -> bool:
    """`/dev/stdout` leads to a plain file when the output is redirected."""
    try:
        return os.path.samestat(found, os.fstat(descriptor))
    except OSError:
        return False


def _hold_earlier(place: Path, draft: Path) -> Path | None:
    """In case a later file cannot take its place, as on Windows while Excel has it open."""
    if not place.exists():
        return None
    (earlier := draft.parent.with_name("earlier") / place.name).parent.mkdir(exist_ok=True)
    try:
        earlier.hardlink_to(place)
    except OSError:
        shutil.copy2(place, earlier)
    return earlier


def _put_back(earlier: Path | None, place: Path) -> None:
    if earlier:
        earlier.replace(place)
    else:
        place.unlink()


def _discard(file: Path) -> None:
    with suppress(OSError):
        file.unlink()
