"""A file's bytes, unpacked if they are gzipped, and its text."""

import codecs
import gzip
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from io import TextIOWrapper
from itertools import chain, islice
from pathlib import Path
from typing import BinaryIO, cast

from annotation.encoding import Undecodable, find_encoding, guess_encoding, name_encoding, refuse_character
from annotation.errors import Refusal
from annotation.messages import Message, Option
from annotation.tables import limits

CHUNK = 1 << 18
NAME_THE_ENCODING = Option("name its encoding with --encoding NAME", "type its encoding under “Text encoding”")
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19\x1c-\x1f]")
_ACCENTED_WORD = re.compile(r"[A-Za-z]{0,12}+[^\0-\x7f][^\0-@\[-`{-\x7f]{0,12}")


@dataclass(frozen=True)
class Source:
    path: Path
    name: str
    gzipped: bool = False
    encoding: str | None = None
    """As the user named it, if they did."""

    @property
    def size(self) -> int:
        return self.path.stat().st_size

    @cached_property
    def text(self) -> "SourceText":
        return SourceText(self)

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        try:
            with gzip.open(self.path) if self.gzipped else self.path.open("rb") as stream:
                yield cast(BinaryIO, stream)
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise Refusal(f"{self.name} is a damaged or cut-off archive. Copy or download it again.") from error
        except OSError as error:
            raise _refuse_unreadable(self.name, error) from error

    def read_start(self, size: int) -> bytes:
        with self.open() as stream:
            return stream.read(size)

    def read_chunks(self) -> Iterator[bytes]:
        with self.open() as stream:
            while chunk := stream.read(CHUNK):
                yield chunk


class SourceText:
    """A file as text. All of it is decoded once beforehand, so that a bad byte is refused with its line."""

    def __init__(self, source: Source) -> None:
        self._source, self._name = source, source.name
        self.encoding = find_encoding(source.encoding) if source.encoding else self._guess_encoding()
        self._refuse_binary(self.encoding)
        self.needs_repair = self.ends_mid_line = False
        try:
            self._scan("strict")
        except UnicodeError:
            self._refuse_damage()
            self.needs_repair = True  # it only holds halves of emoji
            self._scan("surrogatepass")
        self.notices = [] if self.encoding == "utf-8" else [self._describe_encoding()]

    @contextmanager
    def open(self, newline: str | None = "") -> Iterator[TextIOWrapper]:
        with self._source.open() as raw, TextIOWrapper(raw, self.encoding, "surrogatepass", newline) as stream:
            try:
                if stream.read(1) != "\ufeff":
                    stream.seek(0)
                yield stream
            except UnicodeError as error:
                raise Refusal(f"{self._name} changed while it was being read. Try again.") from error

    def read_start(self, size: int) -> str:
        with self.open() as stream:
            return stream.read(size)

    def _guess_encoding(self) -> str:
        try:
            with self._source.open() as stream:
                encoding = guess_encoding(stream, self._name)
        except Undecodable:
            self._refuse_binary("utf-8")  # the better explanation, if it holds
            raise
        return "utf-8" if encoding == "cp1252" and self._is_cut_off_utf8() else encoding

    def _is_cut_off_utf8(self) -> bool:
        """Windows-1252 would give half a character a reading, and hide that the rest of the file is lost."""
        decoder = codecs.getincrementaldecoder("utf-8")()
        try:
            for chunk in self._source.read_chunks():
                decoder.decode(chunk)
        except UnicodeDecodeError:
            return False
        return True

    def _refuse_binary(self, encoding: str) -> None:
        """Wide text that starts in another alphabet, with no byte-order mark, looks binary too until it is named."""
        if _CONTROL.search(re.split("[\r\n]", self._source.read_start(4096).decode(encoding, "replace").lstrip())[0]):
            raise Undecodable(
                f"{self._name} holds binary data, not a table. Save it as CSV, JSON Lines or Excel (.xlsx)."
            )

    def _scan(self, errors: str) -> None:
        unbroken = 0
        for text in codecs.iterdecode(self._source.read_chunks(), self.encoding, errors):
            self.needs_repair = self.needs_repair or "\0" in text
            self.ends_mid_line = text[-1] not in '\r\n"'
            unbroken = 0 if "\n" in text or "\r" in text else unbroken + len(text)
            if unbroken > limits.MAX_RECORD_CHARACTERS:
                raise Refusal(
                    f"{self._name} has a line longer than the limit of {limits.MAX_RECORD_CHARACTERS:,} characters. "
                    "Save it with one record a line."
                )

    def _refuse_damage(self) -> None:
        decoder = codecs.getincrementaldecoder(self.encoding)("surrogatepass")
        feeds = returns = 0
        for chunk in chain(self._source.read_chunks(), [b""]):
            try:
                text, failed = decoder.decode(chunk, final=not chunk), False
            except UnicodeDecodeError as error:
                text, failed = error.object[: error.start].decode(self.encoding, "replace"), True
            except UnicodeError:  # UTF-16 or UTF-32 was named, and the file has no byte-order mark
                text, failed = "", True
            feeds, returns = feeds + text.count("\n"), returns + text.count("\r")
            where = f"{self._name}, line {(feeds or returns) + 1}"
            if failed and chunk:
                raise refuse_character(where, self.encoding)
            if failed:
                raise Refusal(
                    f"{where}: the file ends in the middle of a character, so it was probably cut off. "
                    "Copy it again, or save it again as UTF-8."
                )

    def _describe_encoding(self) -> str:
        """Quotes only a few words, because a whole line could tie a response to its system."""
        reading = f"the text is not UTF-8, so the file was read as {name_encoding(self.encoding)}."
        with self.open() as stream:
            number, line = next((pair for pair in enumerate(stream, 1) if not pair[1].isascii()), (0, ""))
        if not number:
            return f"{self._name}: {reading}"
        words = ", ".join(repr(word[0]) for word in islice(_ACCENTED_WORD.finditer(line), 3))
        remedy = "" if self._source.encoding else Message(" If they are wrong, ", NAME_THE_ENCODING, ".")
        check = f"Check accents and symbols, such as {words} on this line."
        return Message(f"{self._name}, line {number}: {reading} {check}", remedy)


def find_source(path: Path, name: str | None = None, encoding: str | None = None) -> Source:
    name = name or path.name or str(path)
    try:
        size = path.stat().st_size
    except (FileNotFoundError, ValueError) as error:
        raise Refusal(f"{name} does not exist. Check the file's name and folder.") from error
    except OSError as error:
        raise _refuse_unreadable(name, error) from error
    if path.is_dir():
        raise Refusal(f"{name} is a folder. Name the files inside it instead.")
    if not path.is_file():
        raise Refusal(f"{name} is a pipe or a device, which cannot be read twice. Save it to a file first.")
    if size > limits.MAX_FILE_BYTES:
        raise Refusal(f"{name} is larger than the limit of {limits.MAX_FILE_BYTES:,} bytes. Split it into parts.")
    source = Source(path, name, gzipped=Source(path, name).read_start(2) == b"\x1f\x8b", encoding=encoding)
    if source.gzipped:
        _measure_gzip(source)
    return source


def _measure_gzip(source: Source) -> None:
    """The size that a gzip file declares may be wrong, so count, and compare with the part that was read so far."""
    with Source(source.path, source.name).open() as packed, gzip.open(packed) as stream:
        while stream.read(CHUNK):
            check_unpacked_size(stream.tell(), packed.tell(), source.name)


def check_packing_ratio(size: int, packed: int, name: str) -> None:
    if size > max(limits.ANY_RATIO_BYTES, limits.MAX_PACKING_RATIO * packed):
        raise Refusal(
            f"{name} unpacks to more than the limit of {limits.MAX_PACKING_RATIO} times its size, "
            "which real data hardly does. If you trust it, save it with less compression, or none."
        )


def check_unpacked_size(size: int, packed: int, name: str) -> None:
    check_packing_ratio(size, packed, name)
    if size > limits.MAX_UNPACKED_BYTES:
        raise Refusal(f"{name} unpacks to more than the limit of {limits.MAX_UNPACKED_BYTES:,} bytes. Split it up.")


def _refuse_unreadable(name: str, error: OSError) -> Refusal:
    return Refusal(f"{name} cannot be read ({error.strerror or error}). Check its path and permissions.")
